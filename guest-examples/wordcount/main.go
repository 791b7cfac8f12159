// Wordcount prints the most frequent words of files, or of standard input.
// It is an ordinary program that knows nothing of witfold.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"sort"
	"strings"
	"unicode"
)

func main() {
	log.SetFlags(0)
	top := flag.Uint("top", 10, "how many words to print")
	flag.Parse()

	counts := map[string]int{}
	count := func(text []byte, err error) {
		if err != nil {
			log.Fatal(err)
		}
		isGap := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		for _, word := range strings.FieldsFunc(strings.ToLower(string(text)), isGap) {
			counts[word]++
		}
	}
	if flag.NArg() == 0 {
		count(io.ReadAll(os.Stdin))
	}
	for _, path := range flag.Args() {
		count(os.ReadFile(path))
	}

	var words []string
	for word := range counts {
		words = append(words, word)
	}
	sort.Strings(words)
	sort.SliceStable(words, func(i, j int) bool { return counts[words[i]] > counts[words[j]] })
	for _, word := range words[:min(*top, uint(len(words)))] {
		fmt.Println(counts[word], word)
	}
}
