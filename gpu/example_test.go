package gpu_test

import (
	"fmt"
	"log"

	"github.com/servebench/servebench/gpu"
)

func ExampleModel_Fit() {
	model, err := gpu.ParseModel([]byte(`{"model_type": "mistral", "num_hidden_layers": 40, "hidden_size": 5120, "intermediate_size": 32768,
		"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "vocab_size": 131072, "tie_word_embeddings": false}`))
	if err != nil {
		log.Fatal(err)
	}
	card, _ := gpu.Lookup("a6000")
	for _, mode := range []string{"none", "fp8"} {
		fit := model.Fit(card, gpu.Demand{Quantization: mode, BatchSize: 8, InputTokens: 1024, OutputTokens: 64})
		fmt.Printf("%s: %.0f GB of weights, fits: %t\n", mode, float64(fit.WeightBytes)/1e9, fit.Fits)
	}
	// Output:
	// none: 47 GB of weights, fits: false
	// fp8: 25 GB of weights, fits: true
}
