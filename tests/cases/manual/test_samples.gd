extends TestCase
## Runs every sample of the README and the manual, and follows their links.
##
## A [code]print[/code] must give what the comment after it says. A shader is compiled; one whose
## first line is a comment with a file name can be included and preloaded by that name.

const PAGES := "res://../docs"
## What a few lines of GLSL take for granted.
const AROUND_FRAGMENT := """#version 450
%s
layout(local_size_x = 64) in;
struct Boid { vec2 position; };
layout(binding = 0) readonly buffer Boids { Boid boids_previous[]; };
layout(push_constant) uniform Parameters { vec2 position; uint frame; };
struct Enemy { vec2 position; float health; };
Enemy enemy, me;
vec2 push, world;
%s
"""

var _texts := {"boid.glslinc": ""}
var _shaders := {}


func configurations():
	return ["forward"]


func runs_in_export():
	return false


func pages():
	var folder = ProjectSettings.globalize_path(PAGES)
	var files = Array(DirAccess.get_files_at(folder)).filter(
		func(file): return file.ends_with(".md")
	)
	files += ["../README.md", "../addons/compute_nodes/README.md"]
	return files.map(func(file): return folder.path_join(file).simplify_path())


## Each sample in this language, as [place, code].
func samples(language):
	var found = []
	var fence = RegEx.create_from_string("(?ms)^```%s\\n(.*?)^```" % language)
	for page in pages():
		var text = FileAccess.get_file_as_string(page)
		for hit in fence.search_all(text):
			var line = text.count("\n", 0, hit.get_start()) + 1
			found.append(["%s:%d" % [page.get_file(), line], hit.get_string(1)])
	check(found, "there is no %s sample" % language)
	return found


func file_name(code):
	return code.get_slice("\n", 0).trim_prefix("// ") if code.begins_with("// ") else ""


func compile_glsl(place, code):
	var file = file_name(code)
	if file.ends_with(".glslinc"):
		return
	for line in code.split("\n"):
		var included = line.get_slice('"', 1).get_file()
		if line.begins_with("#include") and included in _texts:
			code = code.replace(line, _texts[included])
	code = code.replace("\t...\n", "")
	if "#version" in code and "void main" not in code:
		code += "layout(local_size_x = 1) in;\nvoid main() {}"
	if "#version" not in code:
		var lines = Array(code.split("\n"))
		var includes = lines.filter(func(line): return line.begins_with("#include"))
		var body = "\n".join(lines.filter(func(line): return line not in includes))
		body = body if "void main" in body else "void main() {\n%s\n}" % body
		code = AROUND_FRAGMENT % ["\n".join(includes), body]
	_shaders[file] = ComputeServer.compile(code)
	equal(_shaders[file].base_error, "", place)


func run_gdscript(place, code):
	if code.begins_with("extends TestCase"):
		var script = compiled(place, code.replace('"double.glsl"', '"res://shaders/double.glsl"'))
		var method = script.get_script_method_list()[0].name
		await adopt(script.new()).call(method, ComputeServer.BACKEND_FRAME)
		return
	if code.begins_with("extends "):
		# A whole script needs a scene of its own, which test_recipes.gd gives it.
		compiled(place, code)
		return
	var rules = {
		'preload\\("res://(.*?)"\\)': 'shaders["$1"]',
		"(?m)print\\((.*)\\)  # (.*)$": "equal(str($1), r'$2', '%s')" % place,
		"(?m)^(.*)  # Logs an error.*$": "expect_error(); $1",
	}
	for pattern in rules:
		code = RegEx.create_from_string(pattern).sub(code, rules[pattern], true)
	var header = 'extends "res://cases/manual/sample.gd"\nfunc run_sample():\n'
	var sample = compiled(place, header + code.indent("\t") + "\treturn true").new()
	sample.shaders = _shaders
	sample.has_horde = "$Horde" in code
	sample.has_army = "$Army" in code
	sample.glsl_text = _texts["double_it.comp"]
	sample.wgsl_text = samples("wgsl")[0][1]
	check(await adopt(sample).run_sample(), place + " did not finish")
	sample.queue_free()
	await frames(1)


func compiled(place, code):
	var script := GDScript.new()
	script.source_code = code
	equal(script.reload(), OK, place)
	return script


func adopt(sample):
	sample._trial = _trial
	return add(sample)


func test_every_sample_runs():
	for sample in samples("glsl"):
		_texts[file_name(sample[1])] = sample[1]
	for sample in samples("glsl"):
		compile_glsl(sample[0], sample[1])
	for sample in samples("wgsl"):
		var file = ComputeServer.compile(sample[1], ComputeServer.LANGUAGE_WGSL)
		equal(file.base_error, "", sample[0])
	for sample in samples("gdscript"):
		await run_gdscript(sample[0], sample[1])


func test_getting_started_ends_with_no_warning_and_no_note():
	var scene = add(Node.new())
	var numbers := ComputeBuffer.new()
	var double := ComputeKernel.new()
	for node in [numbers, double]:
		scene.add_child(node)
		node.owner = scene
	numbers.count = 64
	var codes = samples("glsl").map(func(sample): return sample[1])
	var code = codes.filter(func(each): return file_name(each) == "double_it.comp")[0]
	double.shader = ComputeServer.compile(code)
	check(double.get_warnings(), "the page says that it has one before its port is bound")
	double.set("binding/data", numbers)
	equal(double.get_warnings(), PackedStringArray())
	equal(double.get_notes(), PackedStringArray())
	numbers.count = 1000
	equal(double.get_notes(), PackedStringArray(), "with several workgroups")


func test_the_table_of_types_holds():
	var buffer: ComputeBuffer = add(ComputeBuffer.new())
	buffer.element_type = ComputeBuffer.ELEMENT_VEC4
	buffer.set_data(
		[Plane(1, 2, 3, 4), Rect2(1, 2, 3, 4), Quaternion(1, 2, 3, 4), Color(1, 2, 3, 4)]
	)
	equal(Array(buffer.get_data()), range(4).map(func(_index): return Vector4(1, 2, 3, 4)))
	buffer = add(ComputeBuffer.new())
	buffer.element_type = ComputeBuffer.ELEMENT_IVEC4
	buffer.set_data([Rect2i(1, 2, 3, 4)])
	equal(buffer.get_data()[0], Vector4i(1, 2, 3, 4))


func test_every_link_leads_somewhere():
	var link = RegEx.create_from_string("\\]\\((?!http)([^)#]*)#?([^)]*)\\)")
	var punctuation = RegEx.create_from_string("[^a-z0-9_ -]")
	for page in pages():
		for hit in link.search_all(FileAccess.get_file_as_string(page)):
			var path = (
				page.get_base_dir().path_join(hit.get_string(1)) if hit.get_string(1) else page
			)
			var place = "%s: %s" % [page.get_file(), hit.get_string()]
			if check(FileAccess.file_exists(path), place) and hit.get_string(2):
				var anchors = []
				for line in FileAccess.get_file_as_string(path).to_lower().split("\n"):
					if line.begins_with("#"):
						anchors.append(
							punctuation.sub(line, "", true).strip_edges().replace(" ", "-")
						)
				check(hit.get_string(2) in anchors, place)
