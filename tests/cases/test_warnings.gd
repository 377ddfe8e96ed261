extends ComputeCase

const FALLBACK := "falls back to the CPU"
const SOURCE := """#version 450
layout(local_size_x = %d) in;
layout(binding = 0) buffer Data { float data[]; };
%s
void main() { data[gl_GlobalInvocationID.x] += 1.0; %s }"""


func make(side = 64, declarations = "", body = ""):
	var pipeline := make_pipeline()
	make_buffer(1000, pipeline)
	var kernel := ComputeKernel.new()
	kernel.name = "Kernel"
	kernel.shader = ComputeServer.compile(SOURCE % [side, declarations, body])
	pipeline.add_child(kernel)
	return kernel


func warns(stage, fragments):
	var warnings := Array(stage.get_warnings())
	if not ComputeServer.has_device() and FALLBACK not in fragments:
		warnings = warnings.filter(func(warning): return FALLBACK not in warning)
	equal(warnings.size(), fragments.size(), str(warnings))
	for index in mini(warnings.size(), fragments.size()):
		check(fragments[index] in warnings[index], warnings[index])


func test_a_sound_pipeline_has_none():
	var kernel = make()
	warns(kernel, [])
	warns(kernel.get_parent(), [])
	near(kernel.get_node("../Data").get_data()[0], 0, 0, "nothing ran")


func test_a_struct_mismatch_names_the_field_and_the_other_shader():
	var source := """#version 450
	struct Boid { %s };
	layout(binding = 0) buffer Data { Boid data[]; };
	void main() { data[gl_GlobalInvocationID.x].position.x = 1.0; }"""
	var differences := {
		"vec2 position;": "the field age is missing here",
		"vec2 position; float age; vec2 speed;": "the field speed is missing there",
		"vec2 position; int age;": "the field age is int here, but float there",
	}
	for members in differences:
		var pipeline := make_pipeline()
		make_buffer(8, pipeline)
		for each in [["spawn.comp", "vec2 position; float age;"], ["steer.comp", members]]:
			var file := ComputeServer.compile(source % each[1])
			file.resource_name = each[0]
			child(pipeline, ComputeKernel.new(), each[0].get_basename(), {shader = file})
		var warnings := "".join(pipeline.get_node("steer").get_warnings())
		check("as spawn.comp declares them; " + differences[members] in warnings, warnings)


func test_what_a_run_would_refuse():
	warns(add(ComputeKernel.new()), ["It has no shader."])
	warns(make_pipeline(), ["It has no stages."])
	var kernel = make(64, "layout(binding = 1) readonly buffer B { float data_previous[]; };")
	warns(kernel, ["raise its history"])
	warns(kernel.get_parent(), ["/Kernel (unnamed shader): port"])
	kernel.enabled = false
	warns(kernel.get_parent(), [])
	kernel.get_node("../Data").history = 1
	warns(kernel, [])
	warns(make(64, "", "data[0] = gl_NumWorkGroups.x;"), ["The size cannot be automatic"])


func test_a_listed_stage_is_judged_in_its_pipeline():
	var kernel = make()
	var pipeline = kernel.get_parent()
	kernel.reparent(self)
	kernel.owner = self
	pipeline.owner = self
	warns(kernel, ['Nothing is bound to port "data"'])
	pipeline.stages = [kernel] as Array[Node]
	warns(kernel, [])


func test_library_stages():
	for stage in [
		ComputeReduce, ComputeScan, ComputeSort, ComputeCompact, ComputeGrid, ComputeNoise
	]:
		warns(add(stage.new()), ["is not set"])
	var sort = add(ComputeSort.new())
	sort.keys = make_buffer(PackedVector2Array([Vector2.ONE]))
	warns(sort, ["vec2"])
	sort.keys = make_buffer(PackedFloat32Array([2, 1]))
	warns(sort, [])
	near(sort.keys.get_data(), [2, 1], 0, "nothing ran")


func test_advice():
	if not has_a_desktops_limits():
		return
	var setting := "rendering/renderer/rendering_method"
	var method = ProjectSettings.get_setting(setting)
	for is_for_phones in [false, true]:
		ProjectSettings.set_setting(setting, "mobile" if is_for_phones else "forward_plus")
		var advised := {
			"Metal": make(64, "", "data[0] = float(double(data[1]) / 3.0lf);"),
			"256 invocations in a workgroup, but Vulkan guarantees only 128": make(256),
			"20000 bytes of shared memory": make(64, "shared float big[5000];", "big[0] = 1.0;"),
		}
		for advice in advised:
			var will_go_wrong = is_for_phones or (advice == "Metal" and OS.get_name() == "macOS")
			warns(advised[advice], [advice] if will_go_wrong else [])
			equal(advice in "".join(advised[advice].get_notes()), not will_go_wrong, advice)
	ProjectSettings.set_setting(setting, method)
	var narrow = make(8)
	warns(narrow, [])
	check("A workgroup of 8 leaves 75% of a GPU's lanes idle" in narrow.get_notes()[0])
	var kernel = make(64, "", "barrier();")
	warns(kernel, ["The shader uses barriers"])
	kernel.get_node("../Data").count = 1024
	warns(kernel, [])
	kernel.get_node("../Data").count = 1000
	kernel.bounds_guard = false
	warns(kernel, [])


func test_an_input_that_is_shorter_than_the_dispatch():
	var port := "layout(binding = 1) readonly buffer B { float extra[]; };"
	var bodies := {
		"data[0] = extra[gl_GlobalInvocationID.x];": true,
		"int i = int(gl_GlobalInvocationID.x); data[i] = extra[i];": true,
		"uint i = gl_GlobalInvocationID.x; if (i < data.length()) data[i] = extra[i];": true,
		"uint i = gl_GlobalInvocationID.x; if (i < extra.length()) data[i] = extra[i];": false,
		"uint i = gl_GlobalInvocationID.x; if (i >= 10u) return; data[i] = extra[i];": false,
		"uint i = gl_GlobalInvocationID.x; i %= 10u; data[i] = extra[i];": false,
	}
	for body in bodies:
		var kernel = make(64, port, body)
		var extra := make_buffer(10, kernel.get_parent(), "Extra")
		warns(kernel, ["but Extra has only 10"] if bodies[body] else [])
		extra.count = 1000
		warns(kernel, [])


func test_a_multimesh_with_no_mesh():
	var multimesh := MultiMesh.new()
	multimesh.instance_count = 1000
	var kernel = make(64, "layout(binding = 1) buffer Rows { vec4 rows[]; };", "rows[0].x = 1.0;")
	kernel.bind("rows", multimesh)
	warns(kernel, ["has no mesh"])
	multimesh.mesh = QuadMesh.new()
	kernel.bind("rows", multimesh)
	warns(kernel, [])


func test_a_project_can_turn_advice_off():
	if not has_a_desktops_limits():
		return
	ProjectSettings.set_setting("compute_nodes/warnings/portability", false)
	var kernel = make(256)
	warns(kernel, [])
	equal(kernel.get_notes(), PackedStringArray())
	ProjectSettings.set_setting("compute_nodes/warnings/portability", null)


func test_a_renderer_with_no_device():
	var setting := "rendering/renderer/rendering_method"
	var method = ProjectSettings.get_setting(setting)
	ProjectSettings.set_setting(setting, "gl_compatibility")
	var kernel = make()
	warns(kernel.get_parent(), [FALLBACK])
	equal(kernel.get_warnings(), PackedStringArray(), "the pipeline has said so")
	kernel.get_parent().backend = ComputeServer.BACKEND_CPU
	equal(kernel.get_parent().get_warnings(), PackedStringArray())
	ProjectSettings.set_setting(setting, method)


func test_parameters_can_be_tweened_and_animated():
	var kernel = make(64, "layout(push_constant) uniform Push { vec2 wind; float speed; };")
	await create_tween().tween_property(kernel, "shader_parameter/wind:y", 4.0, 0.01).finished
	equal(kernel.get_shader_parameter("wind"), Vector2(0, 4))
	var animation := Animation.new()
	animation.add_track(Animation.TYPE_VALUE)
	animation.track_set_path(0, "Pipeline/Kernel:shader_parameter/speed")
	animation.track_insert_key(0, 0.0, 0.0)
	animation.track_insert_key(0, 1.0, 8.0)
	var player: AnimationPlayer = add(AnimationPlayer.new())
	player.add_animation_library("", AnimationLibrary.new())
	player.get_animation_library("").add_animation("rise", animation)
	player.play("rise")
	player.seek(0.5, true)
	near(kernel.get_shader_parameter("speed"), 4.0)
