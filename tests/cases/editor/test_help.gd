@tool
extends EditorCase
## Reads the pages that F1 shows.


func classes():
	var is_ours := func(type):
		var is_tool = ClassDB.get_parent_class(type).begins_with("Editor")
		return type.begins_with("Compute") and not is_tool
	var found := Array(ClassDB.get_class_list()).filter(is_ours)
	check("ComputeKernel" in found and "ComputeServer" in found)
	return found


func page(type) -> String:
	var script_editor = editor.get_script_editor()
	script_editor.goto_help("class_name:" + type)
	var help = script_editor.find_child(type, true, false)
	var label: RichTextLabel = help.find_children("*", "RichTextLabel", false, false)[0]
	await until(func(): return label.is_finished() and "Class:" in label.get_parsed_text())
	return label.get_parsed_text().replace("\u00a0", " ").replace("\u2060", "")


func test_everything_has_a_description():
	for type in classes():
		var text: String = await page(type)
		var lines := Array(text.split("\n")).map(func(line): return line.strip_edges())
		lines = lines.filter(func(line): return line != "")
		for index in lines.size():
			check("no description" not in lines[index], "%s: %s" % [type, lines[index - 1]])
		# A constant with no description gets no such line.
		for constant in ClassDB.class_get_integer_constant_list(type, true):
			var index := lines.find_custom(func(line): return constant + " = " in line)
			var next: String = lines[index + 1] if index + 1 < lines.size() else ""
			check(index > 0 and next.ends_with("."), "%s.%s" % [type, constant])
		# Examples are the only place for a node path, a variable or a directive.
		var description := text.get_slice("\nDescription", 1).get_slice("\nProperties", 0)
		description = description.get_slice("\nMethods", 0)
		var signs := ["$", "var ", "#include"]
		check(signs.any(func(sign): return sign in description), type + " has no example")
		# The bindings read the docs as Markdown, which joins all lines outside a fence.
		check(") $" not in text, type + " has joined lines")
		for tag in [
			"[br]",
			"[i]",
			"```",
			"[code",
			"[member ",
			"[method ",
			"[constant ",
			"[param ",
			"[signal "
		]:
			check(tag not in text, "%s shows a raw %s tag" % [type, tag])


func test_an_example_keeps_its_lines():
	var text: String = await page("ComputeKernel")
	check('$Scale.bind("data", $Numbers)\n$Scale.set_shader_parameter(' in text)
	check("FILTER_* and REPEAT_*" in text.replace("  ", " "))


func test_every_class_has_an_icon():
	var settings := ConfigFile.new()
	settings.load("res://addons/compute_nodes/compute_nodes.gdextension")
	for type in classes():
		var path = "res://addons/compute_nodes/" + settings.get_value("icons", type, "")
		check(ResourceLoader.exists(path) and load(path) is Texture2D, type)
