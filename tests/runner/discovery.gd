extends RefCounted
## Lists the test or benchmark methods that the command line selects.

const Protocol := preload("protocol.gd")
const FOLDERS := {"test": "res://cases", "bench": "res://benches"}

## A [code]{name, script, method, arguments}[/code] for each run.
var runs: Array[Dictionary] = []

var _options: Dictionary


func _init(options: Dictionary) -> void:
	_options = options
	if DirAccess.dir_exists_absolute(FOLDERS[options.kind]):
		_search(FOLDERS[options.kind])


func _search(folder: String) -> void:
	# Unlike DirAccess, this gives the names that the files had before an export.
	for entry: String in ResourceLoader.list_directory(folder):
		if entry.ends_with("/"):
			_search(folder.path_join(entry.trim_suffix("/")))
		elif entry.begins_with(_options.kind + "_") and entry.ends_with(".gd"):
			_add_file(folder.path_join(entry))


func _add_file(path: String) -> void:
	var file := path.trim_prefix(FOLDERS[_options.kind] + "/").get_basename()
	if not _may_match(file, path):
		return
	# Editor tests name classes that a game lacks, and only tool scripts can run in the editor.
	if file.begins_with("editor/") != Engine.is_editor_hint():
		return
	var script := load(path) as GDScript
	var sample: Object = script.new() if script and script.can_instantiate() else null
	if sample is not TestCase:
		Protocol.send("fail", "%s does not compile, or does not extend TestCase" % path)
		return
	var applies := _applies(sample.configurations(), path)
	applies = applies and (sample.runs_in_export() or not OS.has_feature("template"))
	sample.free()
	var seen := {}
	for method: Dictionary in script.get_script_method_list():
		if method.name.begins_with(_options.kind + "_") and method.name not in seen:
			seen[method.name] = true
			if applies:
				_add_method("%s::%s" % [file, method.name], script, method)
	if seen.is_empty():
		Protocol.send("fail", "%s has no %s_ method" % [path, _options.kind])


# Judged from the text, so that a filtered run neither compiles nor trips over other files.
# An export holds no text.
func _may_match(file: String, path: String) -> bool:
	var filter: String = _options.filter.get_slice("[", 0)
	if filter.is_empty() or filter in file + "::" or OS.has_feature("template"):
		return true
	for line: String in FileAccess.get_file_as_string(path).split("\n"):
		if line.begins_with("func ") and filter in "%s::%s" % [file, line.trim_prefix("func ")]:
			return true
	return false


func _applies(configurations: Array, path: String) -> bool:
	for name: String in configurations:
		if name not in _options.configurations.split(","):
			Protocol.send("fail", '%s names the unknown configuration "%s"' % [path, name])
	if configurations.is_empty():
		return true
	return _options.configuration in configurations


func _add_method(name: String, script: GDScript, method: Dictionary) -> void:
	if method.args.is_empty():
		_add_run(name, script, method.name, [])
	elif method.args[0].name != "backend":
		Protocol.send("fail", "%s takes an argument that is not `backend`" % name)
	else:
		for backend: String in _options.backends.split(",", false):
			var constant := "BACKEND_" + backend
			if not ClassDB.class_has_integer_constant("ComputeServer", constant):
				Protocol.send("fail", "%s needs ComputeServer.%s" % [name, constant])
				continue
			var value := ClassDB.class_get_integer_constant("ComputeServer", constant)
			_add_run("%s[%s]" % [name, backend], script, method.name, [value])


func _add_run(name: String, script: GDScript, method: String, arguments: Array) -> void:
	if _options.filter.is_empty() or _options.filter in name:
		runs.append({name = name, script = script, method = method, arguments = arguments})
