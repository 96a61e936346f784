package report

import "strconv"

func (r *run) agreement() *float64 { return nil }

func (r *run) qualityTable() *table {
	t := r.newTable("Quality", words("Figure"), numbers("Value", ""), words("Basis"))
	if known(r.FamilyFriendlyScore) {
		t.add(false, "Family-friendly score", percent(r.FamilyFriendlyScore)+"%", "standard error "+percent(r.FamilyFriendlyStandardError)+"%")
	}
	if r.NumBattles > 0 {
		t.add(false, "Win ratio", percent(r.WinRatio)+"%", strconv.Itoa(r.NumBattles)+" battles")
	}
	if known(r.CeloRating) {
		t.add(false, "Rating", whole(r.CeloRating), "")
	}
	return t
}
