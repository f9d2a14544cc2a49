"""Go templates for the test models, to pass as `template=`.

Ollama derives capabilities from a template: .Tools gives "tools", .Suffix gives "insert", and text around .Thinking
gives "thinking". The text after "if .ToolCalls" is the tag that its tool parser waits for.
"""

from scripts.provision.huggingface import chatml

CALLS = '{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}'
THINKING = "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}"
EXAMPLE = '{"name": "function_name", "arguments": {"argument_name": "value"}}'


def puppet_template(tools=False, thinking=False, suffix=False):
    """Ends with the last message's text (with a suffix, the prompt's), so that a cue is the last token."""
    chat = (
        ("{{ if .Tools }}{{ json .Tools }}{{ end }}" if tools else "")
        + "{{ range .Messages }}[{{ .Role }}]"
        + (THINKING if thinking else "")
        + ("{{ if .ToolCalls }}<tool_call>" + CALLS + "</tool_call>{{ end }}" if tools else "")
        + "{{ .Content }}{{ end }}"
    )
    return (
        "{{ if .Suffix }}[suffix]{{ .Suffix }}[prefix]{{ .Prompt }}{{ else }}" + chat + "{{ end }}" if suffix else chat
    )


def _with_tools(before, after):
    head = (
        "{{ if .Tools }}<|im_start|>system\nYou can call these functions:\n<tools>{{ json .Tools }}</tools>\n"
        "To call a function, reply in exactly this form:\n" + before + EXAMPLE + after + "<|im_end|>\n{{ end }}"
    )
    return chatml(head, calls="{{ if .ToolCalls }}" + before + CALLS + after + "{{ end }}")


TAGGED_TOOLS = _with_tools("<tool_call>[", "]</tool_call>")
JSON_TOOLS = _with_tools("", "")  # no tag: a leading "{" starts a call
THINK = chatml(thinking=THINKING, opener="{{ if $.Think }}<think>{{ end }}")
VISION = (
    '<|im_start|>{{ range .Messages }}{{ if eq .Role "assistant" }}Assistant{{ else }}User{{ end }}: '
    "{{ .Content }}<end_of_utterance>\n{{ end }}Assistant:"
)
