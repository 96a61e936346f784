package workload

// wordTable writes a hundred thousand words in about a millisecond.
type wordTable []paddedWord

// paddedWord is a space and a word. Copying all of its bytes is quicker than copying only those.
type paddedWord struct {
	text   [16]byte
	length int
}

// wordRun is a stretch of a prompt. Each word depends only on the key and its place.
type wordRun struct {
	key      uint64
	from, to int
}

func newWordTable(words []string) wordTable {
	table := make(wordTable, len(words))
	for i, word := range words {
		table[i].length = copy(table[i].text[:], " "+word)
	}
	return table
}

// write gives the opening and then the runs, which follow each other from place 0.
func (t wordTable) write(runs []wordRun) string {
	text := append(make([]byte, 0, 64+7*runs[len(runs)-1].to), opening...)
	for _, run := range runs {
		for place := run.from; place < run.to; place++ {
			word := &t[(scramble(run.key+uint64(place))>>32)*uint64(len(t))>>32]
			end := len(text) + word.length
			text = append(text, word.text[:]...)[:end]
		}
	}
	return string(text)
}

// scramble is SplitMix64's output for a count.
func scramble(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
