package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
)

// Ordinal is one member's place in a stateful pool.
type Ordinal struct {
	Ordinal  int    `json:"ordinal"`
	Volume   string `json:"volume_id"`
	SizeGiB  int    `json:"size_gib"`
	Zone     string `json:"zone"`
	Instance string `json:"instance_id"`
	// State is "up" or "down". Detail says why it is down.
	State  string `json:"state"`
	Detail string `json:"detail"`
}

// UnusedVolume is a data volume that no instance has or waits for.
type UnusedVolume struct {
	Ordinal int    `json:"ordinal"`
	Volume  string `json:"volume_id"`
	Type    string `json:"volume_type"`
	SizeGiB int    `json:"size_gib"`
	Zone    string `json:"zone"`
	// MonthlyCost is that of its size at the list price, or nil if that is not known.
	MonthlyCost *float64 `json:"monthly_cost"`
	Currency    string   `json:"currency"`
	Command     string   `json:"delete_command"`
}

// Volumes is a stateful pool's data. Both lists are empty for any other pool.
type Volumes struct {
	Ordinals []Ordinal      `json:"ordinals"`
	Unused   []UnusedVolume `json:"unused_volumes"`
}

func volumesOf(p *plan.Plan) Volumes {
	all := Volumes{Ordinals: []Ordinal{}, Unused: []UnusedVolume{}}
	highest := -1
	for _, o := range p.Ordinals {
		if o.Slot != nil {
			highest = o.Number
		}
	}
	for _, o := range p.Ordinals {
		// A volume that is only between two instances must not be offered for deletion.
		isMember := o.Slot != nil || o.InPlay() || o.Number < highest && o.HasData()
		attachedTo := lo.FromPtr(o.Volume).Attachment.Instance
		switch {
		case isMember:
			all.Ordinals = append(all.Ordinals, ordinalOf(o, p.Ordinals))
		case attachedTo != "":
			// After a scale-in, EC2 takes a while to detach the volume. Until then it cannot be deleted.
			row := ordinalOf(o, p.Ordinals)
			row.Detail = fmt.Sprintf("it has no member, and its volume is still attached to %s", attachedTo)
			all.Ordinals = append(all.Ordinals, row)
		}
		for _, v := range o.Claims {
			spare := !v.Used() && o.Volume != nil && v.ID != o.Volume.ID
			if v.Attachment.Instance == "" && (spare || !isMember && !o.VolumeFault.Set()) {
				all.Unused = append(all.Unused, unusedVolumeOf(o.Number, v))
			}
		}
	}
	return all
}

func ordinalOf(o *roster.Ordinal, all roster.Ordinals) Ordinal {
	v := lo.FromPtr(o.Volume)
	if o.Volume == nil && o.User != nil {
		// Several volumes claim the ordinal, and its member runs on this one.
		v, _ = lo.Find(o.Claims, func(claim cloud.Volume) bool { return claim.Attachment.Instance == o.User.ID() })
	}
	row := Ordinal{Ordinal: o.Number, Volume: v.ID, SizeGiB: v.SizeGiB, Zone: v.Zone, State: "up"}
	if o.Slot != nil {
		m := lo.CoalesceOrEmpty(o.User, o.Slot.Successor, o.Slot.Current)
		row.Instance = m.ID()
		row.Zone = lo.CoalesceOrEmpty(row.Zone, m.Zone())
	}
	if o.Down == "" {
		return row
	}
	row.State = "down"
	row.Detail = lo.CoalesceOrEmpty(o.VolumeFault.Detail, o.Down)
	holdsBack := func(lower *roster.Ordinal) bool {
		return lower.Number < o.Number && lower.Down != "" && len(lo.Intersect(lower.WantedBy, o.WantedBy)) > 0
	}
	at := slices.IndexFunc(all, holdsBack)
	if at >= 0 {
		row.Detail += fmt.Sprintf("; Nomad places its work only after that of ordinal %d", all[at].Number)
	}
	return row
}

func unusedVolumeOf(ordinal int, v cloud.Volume) UnusedVolume {
	return UnusedVolume{
		Ordinal: ordinal,
		Volume:  v.ID,
		Type:    v.Type,
		SizeGiB: v.SizeGiB,
		Zone:    v.Zone,
		Command: "aws ec2 delete-volume --volume-id " + v.ID,
	}
}

// Price fills in what the unused volumes cost. perGiB is by type, and 0 where the price is not known.
func (v Volumes) Price(currency string, perGiB map[string]float64) {
	for i, unused := range v.Unused {
		price := perGiB[unused.Type]
		if price > 0 {
			v.Unused[i].MonthlyCost = new(price * float64(unused.SizeGiB))
			v.Unused[i].Currency = currency
		}
	}
}

func (v Volumes) writeVolumes(out *page) {
	if len(v.Ordinals) > 0 {
		rows := []row{{ink: strong, cells: []string{"Ordinal", "Volume", "GiB", "Zone", "Instance", "State"}}}
		for _, o := range v.Ordinals {
			size := lo.Ternary(o.Volume == "", "-", strconv.Itoa(o.SizeGiB))
			volume := lo.CoalesceOrEmpty(o.Volume, "-")
			instance := lo.CoalesceOrEmpty(o.Instance, "-")
			rows = append(rows, row{
				ink:   lo.Ternary(o.Detail == "", plain, caution),
				cells: []string{strconv.Itoa(o.Ordinal), volume, size, o.Zone, instance, o.State},
				notes: present(o.Detail),
			})
		}
		out.gap()
		out.table(rows)
	}
	writeSection(out, "Volumes that no instance uses", each(v.Unused, func(u UnusedVolume) row {
		cost := "price not known"
		if u.MonthlyCost != nil {
			cost = fmt.Sprintf("%.2f %s a month", *u.MonthlyCost, u.Currency)
		}
		ordinal := fmt.Sprintf("ordinal %d", u.Ordinal)
		size := fmt.Sprintf("%d GiB", u.SizeGiB)
		cells := []string{"  " + u.Volume, ordinal, size, u.Zone, cost}
		return row{cells: cells, notes: []string{"to delete its data for good: " + u.Command}}
	}))
}
