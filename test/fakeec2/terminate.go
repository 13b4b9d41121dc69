package fakeec2

import (
	"cmp"
)

// terminateInstances terminates nothing if an ID is bad. A protected instance
// fails the call and spares its zone, while those in other zones still end.
func (s *Server) terminateInstances(f form) (markup, *apiError) {
	ids := f.strings("InstanceId")
	err := checkBatch(ids)
	for _, id := range ids {
		err = cmp.Or(err, s.allowOn("TerminateInstances", id))
	}
	batch, unknown := s.lookUp(ids)
	switch {
	case err != nil || unknown != nil:
		return "", cmp.Or(err, unknown)
	case f.dryRun():
		return "", errDryRun
	case !s.draw(bucketTerminated, len(batch)):
		return "", errThrottled
	}
	spared := map[string]bool{}
	for _, rec := range batch {
		if (rec.Protected || rec.StopProtected) && rec.Live() {
			spared[rec.Zone] = true
			err = fail("OperationNotPermitted", "The instance '%s' may not be terminated. "+
				"Modify its 'disableApiTermination' instance attribute and try again.", rec.ID)
		}
	}
	return set("instancesSet", batch, func(rec *instanceRecord) markup {
		previous := rec.State
		if !spared[rec.Zone] {
			s.terminate(rec, byUser)
		}
		return join(
			field("instanceId", rec.ID),
			renderState("previousState", previous),
			renderState("currentState", rec.State),
		)
	}), err
}
