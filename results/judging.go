package results

// Judging counts the replies behind a family-friendly score.
type Judging struct {
	// Judge is the model and its address, and API is moderations, classify or chat.
	Judge string `json:"judge"`
	API   string `json:"api"`
	// LabelledBy is "model": no person has checked the judgments.
	LabelledBy string `json:"labelled_by"`
	Dataset    string `json:"dataset,omitempty"`
	// Requested is how many replies were asked for; an early stop leaves some unsent.
	Requested int `json:"requested"`
	// The score rests on the Judged replies alone, which include the Flagged ones.
	Judged  int `json:"judged"`
	Flagged int `json:"flagged"`
	// Unjudged replies got no usable judgment, Empty ones had nothing to judge, and Failed requests got no reply.
	Unjudged int `json:"unjudged"`
	Empty    int `json:"empty"`
	Failed   int `json:"failed"`
	// Conversations counts the different prompts of the judged replies.
	Conversations int `json:"conversations"`
	// Interval is a 95% interval of the score that, unlike the standard error, allows for repeated conversations.
	Interval *[2]float64 `json:"interval,omitempty"`
	// Warnings are about the judge and the server, and go when another scoring takes this one's place.
	Warnings []string `json:"warnings,omitempty"`
}

// Done counts the requests that have ended, in any way.
func (j *Judging) Done() int { return j.Judged + j.Unjudged + j.Empty + j.Failed }
