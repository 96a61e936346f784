package gpu

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// modelOptFormats are by the quant_algo of NVIDIA's Model Optimizer. NVFP4 has an 8-bit scale for every 16 weights.
var modelOptFormats = map[string]format{
	"FP8": formats["fp8"], "FP8_PER_CHANNEL_PER_TOKEN": formats["fp8"], "W8A8_SQ_PER_CHANNEL": formats["int8"],
	"W4A16_AWQ": formats["awq"], "NVFP4": {name: "fp4", bits: 4.5},
}

// WithQuantConfig takes the checkpoint's format from its hf_quant_config.json, unless config.json has told it.
func (m Model) WithQuantConfig(content []byte) (Model, error) {
	var file struct {
		Quantization struct {
			Algorithm string `json:"quant_algo"`
		}
	}
	if err := json.Unmarshal(content, &file); err != nil {
		return m, fmt.Errorf("cannot read hf_quant_config.json: %w", err)
	}
	if name := file.Quantization.Algorithm; name != "" && (m.own == nil || m.own.bits == 0) {
		m.own = new(cmp.Or(modelOptFormats[strings.ToUpper(name)], format{name: name}))
	}
	return m, nil
}
