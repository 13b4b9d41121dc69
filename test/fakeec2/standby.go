package fakeec2

const (
	enteringStandby = "EnteringStandby"
	standby         = "Standby"
)
