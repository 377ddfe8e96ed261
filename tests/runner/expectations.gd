extends Logger
## Matches the engine's errors and warnings, from any thread, with those that a test declared.
## Whatever is left unmatched stays in the log, where it fails the test.

const Protocol := preload("protocol.gd")
const PREFIXES := {ERROR_TYPE_ERROR: "ERROR", ERROR_TYPE_WARNING: "WARNING"}

## Whether every message that the add-on logs itself counts as declared.
var allowed: Array[String] = []

var _mutex := Mutex.new()
var _waiting: Array[Dictionary] = []
var _matched: Array[String] = []


func expect(prefix: String, fragments: PackedStringArray, location: String) -> void:
	_mutex.lock()
	_waiting.append({prefix = prefix, fragments = fragments, location = location})
	_mutex.unlock()


## Reports what was and was not matched, and starts afresh.
func settle() -> void:
	_mutex.lock()
	var matched := _matched
	var missing := _waiting
	_matched = []
	_waiting = []
	allowed.clear()
	_mutex.unlock()
	for message: String in matched:
		Protocol.send("expected", message)
	for entry: Dictionary in missing:
		var details := [
			entry.location, entry.prefix.to_lower(), " ".join(entry.fragments).strip_edges()
		]
		Protocol.send("fail", "%s: no %s contained %s" % details)


func _log_error(
	function: String,
	file: String,
	_line: int,
	code: String,
	rationale: String,
	_editor_notify: bool,
	error_type: int,
	_script_backtraces: Array[ScriptBacktrace]
) -> void:
	var message := rationale if rationale else code
	_mutex.lock()
	var is_in_message := func(part: String) -> bool: return _contains_all(message, [part])
	if allowed.any(is_in_message) and _is_from_the_add_on(function, file):
		_matched.append("%s: %s" % [PREFIXES[error_type], message])
	for index: int in _waiting.size():
		var entry := _waiting[index]
		if entry.prefix == PREFIXES.get(error_type) and _contains_all(message, entry.fragments):
			_matched.append("%s: %s" % [PREFIXES[error_type], message])
			_waiting.remove_at(index)
			break
	_mutex.unlock()


static func _is_from_the_add_on(function: String, file: String) -> bool:
	# A compile error is placed in the shader, so that its link leads there.
	var is_in_a_shader := function.is_empty() and file.begins_with("res://")
	return is_in_a_shader or function.trim_prefix("<").begins_with("compute_nodes::")


static func _contains_all(message: String, fragments: PackedStringArray) -> bool:
	for fragment: String in fragments:
		if fragment and not message.contains(fragment):
			return false
	return true
