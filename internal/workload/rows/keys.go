package rows

import (
	"strings"

	"github.com/servebench/servebench/internal/io/textfile/records"
)

// meaning is what a key of a dataset's row does to its request.
type meaning int

const (
	// unknown keys are not sent, and are named in a warning.
	unknown meaning = iota
	// label and answer keys are known to be no part of a request.
	label
	answer
	// own keys are part of a request, but the run's settings decide them.
	own

	promptText
	messageList
	turnList
	history
	systemText
	leadingText
	images
	sounds
	videos
	persona

	outputLength
	session
	// thread keys may name a session, or only where a row came from.
	thread
	delay
	// wrapper keys hold a request, or fields for it.
	wrapper
	// settings keys are wrappers where they hold a known field. Elsewhere they hold the likes of a quiz's options.
	settings
	route

	// The rest are sent under their own name.
	numberField
	anyField
	chatField
)

// Where a row has several prompts, or several lists of messages, the first here is sent.
var (
	promptKeys  = strings.Fields("prompt prompts question instruction text input textinput texts inputs query problem userprompt usermessage")
	messageKeys = strings.Fields("messages conversations conversation")
	outputKeys  = strings.Fields(`maxtokens maxcompletiontokens maxoutputtokens maxnewtokens outputtokens outputlength outputlen
		outputtokenscount expectedoutputlen expectedoutputtokens numoutputtokens completiontokens generatedtokens responsetokens
		numdecodetokens npredict numpredict osl`)
)

type key struct {
	meaning meaning
	// name is the key's spelling in a request.
	name string
}

// keys is the one table of what a row's keys mean, in every layout. It goes by records.Field.Key.
var keys = tableOf(map[meaning]string{
	promptText:   strings.Join(promptKeys, " "),
	messageList:  strings.Join(messageKeys, " "),
	outputLength: strings.Join(outputKeys, " "),
	turnList:     "turns",
	history:      "history",
	systemText:   "system system_prompt system_message system_instruction system_text instructions developer preamble memory",
	leadingText:  "prefix prompt_prefix context contexts passage passages document",
	images:       "image images image_url image_urls image_path image_paths image_base64",
	sounds:       "audio audios audio_url",
	videos:       "video videos video_url",
	persona:      "bot_name user_name chat_history",
	session:      "session_id",
	thread:       "conversation_id",
	delay:        "delay delay_ms",
	wrapper:      "body payload request extra extra_body sampling_params model_input",
	settings:     "params parameters options generation_config",
	route:        "url",
	own:          "model stream stream_options n best_of",
	numberField:  "temperature top_p top_k min_p presence_penalty frequency_penalty repetition_penalty min_tokens seed top_logprobs",
	anyField:     "stop stop_token_ids ignore_eos logit_bias logprobs structured_outputs guided_json guided_regex guided_choice guided_grammar",
	chatField: `tools tool_choice parallel_tool_calls functions function_call response_format reasoning_effort chat_template_kwargs
		add_generation_prompt continue_final_message`,
	answer: `output outputs response responses answer answers completion target solution reference references chosen rejected
		assistant reply expected expected_output ground_truth ideal`,
	label: `id idx index uuid custom_id prompt_id question_id task_id request_id message_id source dataset split
		category subject topic domain task type language lang tags label labels score rating difficulty level metadata meta
		method user weight loss markdown unnamed_0 index_level_0 input_length input_tokens prompt_tokens prompt_len prompt_tokens_count`,
})

func tableOf(names map[meaning]string) map[string]key {
	table := map[string]key{"": {meaning: label}} // a data frame's index has no name
	for meaning, list := range names {
		for name := range strings.FieldsSeq(list) {
			table[records.Field{Name: name}.Key()] = key{meaning, name}
		}
	}
	return table
}
