@tool
extends EditorCase

const HEAD := "#version 450\nlayout(local_size_x = 64) in;\n"
const FILL := (
	HEAD
	+ """#include "outer.glslinc"
layout(binding = 0) buffer Data { float data[]; };
layout(push_constant) uniform Push { float factor; };
void main() { data[gl_GlobalInvocationID.x] = VALUE * factor; }
"""
)
const GAME := """extends Node
func _process(_delta):
	$Fill.dispatch()
	if $Data.get_data()[0] != get_meta("last", 0.0):
		set_meta("last", $Data.get_data()[0])
		FileAccess.open("res://scratch/%d.out" % get_meta("last"), FileAccess.WRITE)
"""


func make_filler(file, parent = self):
	var kernel := ComputeKernel.new()
	kernel.name = "Fill"
	kernel.shader = file
	parent.add_child(kernel)
	kernel.bind("data", make_buffer(2, parent))
	kernel.set_shader_parameter("factor", 10.0)
	return kernel


func value_of(kernel):
	kernel.dispatch()
	return kernel.get("binding/data").get_data()[0]


func test_saving_a_nested_include_updates_the_kernel():
	write("outer.glslinc", '#include "deep folder/inner.glslinc"\n')
	write("deep folder/inner.glslinc", "#define VALUE 1.0\n")
	var kernel = make_filler(await import("nested.comp", FILL))
	equal(value_of(kernel), 10.0)
	write("deep folder/inner.glslinc", "#define VALUE 2.0\n")
	await until(func(): return value_of(kernel) == 20.0)


func test_a_failed_compile_keeps_the_last_good_kernel():
	write("outer.glslinc", "#define VALUE 1.0\n")
	var file = await import("engine.glsl", "// Fills.\n#[compute]\n" + FILL)
	var kernel = make_filler(file)
	expect_error("res://scratch/outer.glslinc:3:", "oops")
	write("outer.glslinc", "#define VALUE 2.0\n\nfloat f() { return oops; }\n")
	await until(func(): return file.get_spirv().compile_error_compute != "")
	await frames(2)
	equal(value_of(kernel), 10.0)
	write("outer.glslinc", "#define VALUE 3.0\n")
	await until(func(): return value_of(kernel) == 30.0)


func test_a_changed_struct_keeps_its_fields_by_name():
	var text := (
		HEAD
		+ """#include "item.glslinc"
layout(binding = 0) buffer Items { Item items[]; };
void main() { items[gl_GlobalInvocationID.x].age += %d; }"""
	)
	write("item.glslinc", "struct Item { int age; vec2 place; float gone; };")
	var pipeline := make_pipeline()
	var items := make_buffer(null, pipeline, "Items")
	for step in [1, 10]:
		var kernel := ComputeKernel.new()
		kernel.shader = await import("age_%d.comp" % step, text % step)
		pipeline.add_child(kernel)
	items.set_data([{age = 100, place = Vector2(1, 2), gone = 5.0}, {age = 200}])
	await pipeline.run().wait_async()
	write("item.glslinc", "struct Item { vec4 fresh; vec2 place; int age; };")
	await until(func(): return items.get_data()[0].has("fresh"))
	await pipeline.run().wait_async()
	var first := {fresh = Vector4.ZERO, place = Vector2(1, 2), age = 122}
	equal(items.get_data(), [first, {fresh = Vector4.ZERO, place = Vector2.ZERO, age = 222}])


func test_a_running_game_follows():
	write("outer.glslinc", "#define VALUE 1.0\n")
	var root := Node.new()
	root.name = "Game"
	make_filler(await import("game.comp", FILL), root)
	root.set_script(load(write("game.gd", GAME)))
	await open(root)
	editor.play_current_scene()
	for value in [1, 2]:
		write("outer.glslinc", "#define VALUE %d.0\n" % value)
		var deadline := Time.get_ticks_msec() + 25_000
		var sign_of_life := "res://scratch/%d0.out" % value
		while not FileAccess.file_exists(sign_of_life) and Time.get_ticks_msec() < deadline:
			await seconds(0.1)
		check(FileAccess.file_exists(sign_of_life), sign_of_life)
	editor.stop_playing_scene()


func test_glsl_mistakes_name_their_cure():
	expect_error("bare.glsl:1: the file has no #[compute] line", ".comp")
	await import("bare.glsl", HEAD + "void main() {}")
	write("outer.glslinc", '\n#include "inner.glslinc"\n')
	write("inner.glslinc", "#define VALUE 1.0\n")
	expect_error("outer.glslinc:2: Godot does not follow an #include inside", ".comp")
	await import("deep.glsl", "#[compute]\n" + FILL)
	expect_error("old_mac.glsl: Godot cannot read this file's encoding or line endings")
	await import("old_mac.glsl", ("#[compute]\n" + HEAD + "void main() {}").replace("\n", "\r"))
	expect_error("hidden.glsl:5:", "even inside /* */")
	await import("hidden.glsl", "#[compute]\n" + HEAD + '/*\n#include "gone"\n*/ void main() {}')
	expect_error("versions.glsl:8:", "oops")
	var sections := '#[versions]\na = "#define A\\n#define B";\n#[compute]\n'
	await import("versions.glsl", sections + HEAD + "#VERSION_DEFINES\n\nvoid main() { oops; }")
