extends CoreCase
## Hints in a shader's comments, WGSL's overrides and matrices, and initial contents.

const HINTED := """#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { float data[]; };
layout(push_constant) uniform Parameters {
	/// Pixels a second. Ask me@example.org.
	/// @range(0, 400, 0.5) @default(90)
	float speed;
	/// @color @default(1, 0.5, 0, 1)
	vec4 glow;
	/// @enum(Calm, Angry = 4, Sad) @default(Sad)
	int mood;
	bool is_paused; /// @default(true)
#ifdef NEVER
	/// @default(nonsense)
#else
	/// @default(0.25)
	float small;
#endif
};
layout(binding = 1) uniform More {
	/// @brief Not ours.
	/// @default(2)
	vec2 pair, twin;
};
/// @range(1, 8)
layout(constant_id = 0) const int N = 3;
/// @param x is another tool's(tag)
void main() {
	float all[] = { speed, glow.g, mood, float(is_paused), small, pair.y, twin.x, N };
	for (int i = 0; i < 8; i++) { data[i] = all[i]; }
}"""


func make(source, language = 0, backend = 0):
	var kernel := ComputeKernel.new()
	kernel.backend = backend
	kernel.shader = ComputeServer.compile(source, language)
	add(kernel).bind("data", make_buffer(8))
	return kernel


func output(kernel):
	kernel.dispatch(1)
	return Array(kernel.get("binding/data").get_data())


func editor_of(kernel, parameter):
	for property in kernel.get_property_list():
		if property.name == "shader_parameter/" + parameter:
			return [property.type, property.hint, property.hint_string]
	return []


func test_defaults_reach_the_shader(backend):
	var kernel = make(HINTED, 0, backend)
	var defaults := [90.0, 0.5, 5.0, 1.0, 0.25, 2.0, 2.0, 3.0]
	equal(output(kernel), defaults)
	kernel.set_shader_parameter("speed", 0.0)
	equal(output(kernel)[0], 0.0)
	kernel.set_shader_parameter("speed", null)
	equal(output(kernel), defaults)
	equal(Array(ComputeServer.run(kernel.shader, {data = 8}, 1, backend).wait().data), defaults)


func test_hints_choose_the_editors():
	var kernel = make(HINTED)
	equal(editor_of(kernel, "speed"), [TYPE_FLOAT, PROPERTY_HINT_RANGE, "0,400,0.5"])
	equal(editor_of(kernel, "glow")[0], TYPE_COLOR)
	equal(editor_of(kernel, "mood"), [TYPE_INT, PROPERTY_HINT_ENUM, "Calm:0,Angry:4,Sad:5"])
	equal(editor_of(kernel, "is_paused")[0], TYPE_BOOL)
	equal(editor_of(kernel, "N"), [TYPE_INT, PROPERTY_HINT_RANGE, "1,8,1"])
	equal(kernel.get("shader_parameter/glow"), Color(1, 0.5, 0, 1))
	equal(kernel.get_shader_parameter("is_paused"), true)
	var hints = kernel.get_interface().parameters.speed.hints
	var tooltip := "Pixels a second. Ask me@example.org."
	equal(hints, {tooltip = tooltip, range = [0.0, 400.0, 0.5], default = 90.0})


func test_a_malformed_hint_is_an_error_at_its_line():
	var cases := {
		"@range(0, 400, 0.5)": ["@range(0)", ":6: @range takes two or three"],
		"@range(0, 400,": ["@range(400, 0,", ":6: @range must rise"],
		"@default(90)": ["@default(90", ":6: @default( has no closing"],
		"@range(0, 4": ["@rnage(0, 4", ":6: there is no hint @rnage"],
		"(1, 0.5, 0, 1)": ["(vec4(1))", ":8: @default takes bare values"],
		"0.5, 0, 1)": ["0.5)", ":8: @default has 2 values, but a vec4 takes 4"],
		"@color @": ["@colr @", ":8: there is no hint @colr"],
		"@default(Sad)": ["@default(1.5)", ":10: 1.5 does not fit the type int"],
		"@default(true)": ["@color", ":12: @color is for a vec3 or a vec4, but this is a bool"],
		"@default(0.25)": ["@enum(A)", ":16: @enum is for an int"],
		"@range(1, 8)": ["@default(2)", ":25: a constant takes its default"],
	}
	for old in cases:
		expect_error("source" + cases[old][1])
		ComputeServer.compile(HINTED.replace(old, cases[old][0]))


func test_other_tags_are_text_and_a_hint_reaches_past_empty_lines():
	var source := """#version 450
	layout(binding = 0) buffer Data {
		/// Written at @location(0). @range(oops)
		float data[];
	};
	layout(push_constant) uniform Parameters {
		/// @brief Speed in @unit(m/s) @default(7)
		// An aside.

		#if 1
		float speed;
		#endif
	};
	void main() { data[0] = speed; }"""
	var kernel: ComputeKernel = add(ComputeKernel.new())
	kernel.shader = ComputeServer.compile(source)
	equal(kernel.get("shader_parameter/speed"), 7.0)
	kernel.shader = (
		ComputeServer
		. compile(
			"""override n: u32; override bias: f32;
		/// Bound at @group(0) @binding(0).
		@group(0) @binding(0) var<storage, read_write> data: array<f32>;
		@compute @workgroup_size(n) fn main() { data[0] = bias; }""",
			ComputeServer.LANGUAGE_WGSL
		)
	)
	equal([kernel.get("shader_parameter/n"), kernel.get("shader_parameter/bias")], [1, 0.0])


func test_initial_contents_wait_for_noise_and_for_a_counter():
	var texture: ComputeTexture = add(ComputeTexture.new())
	var picture := NoiseTexture2D.new()
	picture.width = 24
	picture.noise = FastNoiseLite.new()
	texture.initial_image = picture
	await picture.changed
	await frames(2)
	equal(texture.size.x, 24)
	var buffer: ComputeBuffer = add(ComputeBuffer.new())
	buffer.initial_data = [5, 6]
	buffer.counted = true
	equal(buffer.get_data().size(), 2)


func test_wgsl_has_hints_overrides_and_whole_matrices(backend):
	var source := """struct Settings {
		/// @range(0, 9) @default(4)
		gain: f32,
		turn: mat2x2f,
		weights: array<vec4f, 2>,
	}
	/// @range(0, 5)
	override factor: f32 = 2.0;
	override doubled = factor * 2.0;
	@id(7) override unset: i32;
	@group(0) @binding(0) var<storage, read_write> data: array<f32>;
	@group(0) @binding(1) var<uniform> settings: Settings;
	@group(0) @binding(2) var<uniform> place: mat3x2f;
	/// @default(1.5)
	@group(0) @binding(3) var<uniform> bias: f32;
	@compute @workgroup_size(1) fn main() {
		data[0] = settings.gain; data[1] = doubled; data[2] = f32(unset);
		data[3] = settings.turn[1].x; data[4] = place[2].y; data[5] = bias;
	}"""
	var kernel = make(source, ComputeServer.LANGUAGE_WGSL, backend)
	equal(output(kernel).slice(0, 6), [4.0, 4.0, 0.0, 0.0, 0.0, 1.5])
	var moved := Transform2D(Vector2(1, 2), Vector2(3, 4), Vector2(5, 6))
	var values := {factor = 5.0, unset = -3, turn = [1, 2, 3, 4], place = moved}
	for parameter in values:
		equal(kernel.set_shader_parameter(parameter, values[parameter]), OK)
	equal(output(kernel).slice(0, 6), [4.0, 10.0, -3.0, 3.0, 6.0, 1.5])
	equal(editor_of(kernel, "factor")[1], PROPERTY_HINT_RANGE)
	equal(editor_of(kernel, "turn_col1"), [])
	kernel.set_shader_parameter("turn_col1", Vector2(8, 0))
	equal(output(kernel)[3], 8.0, "a column can still be set")


func test_a_constant_sizes_a_parameters_array():
	var kernel = make(
		(
			"#version 450\nlayout(constant_id = 0) const int N = 1;"
			+ "layout(binding = 0) buffer O { float data[]; };"
			+ "layout(binding = 1) uniform U { vec4 w[N]; }; void main() { data[0] = w[N - 1].x; }"
		)
	)
	equal(kernel.set_shader_parameter("w", [Vector4.ZERO, Vector4.ONE]), OK)
	expect_error('parameter "w"')
	refused(kernel.dispatch(1))
	kernel.set_shader_parameter("N", 2)
	equal(output(kernel)[0], 1.0)


func test_the_interface_describes_members_and_images():
	var ports = (
		make(
			(
				"#version 450\nstruct S { float a; vec2 b; };"
				+ "layout(binding = 0) buffer D { uint total; S data[]; };"
				+ "layout(binding = 1, r32f) uniform image2DArray layers; void main() {}"
			)
		)
		. get_interface()
		. ports
	)
	equal(ports.data.members, {a = {type = "float", offset = 0}, b = {type = "vec2", offset = 8}})
	equal(ports.data.header.keys(), ["total"])
	equal([ports.layers.format, ports.layers.dimension], ["r32f", "2DArray"])


func test_initial_contents_are_saved_and_come_back_on_reset(backend):
	var pipeline := make_pipeline(backend)
	var totals := make_buffer(4, pipeline, "Totals")
	totals.history = 1
	totals.counted = true
	totals.initial_data = [5, 6]
	var texture := ComputeTexture.new()
	texture.name = "Picture"
	texture.initial_image = Image.create_empty(3, 2, false, Image.FORMAT_RGBA8)
	texture.initial_image.fill(Color.RED)
	pipeline.add_child(texture)
	make_adder(backend, totals, 1, pipeline)
	for child in pipeline.get_children():
		child.owner = pipeline
	var scene := PackedScene.new()
	scene.pack(pipeline)
	ResourceSaver.save(scene, "user://initial.tscn")
	var copy = add(ResourceLoader.load("user://initial.tscn", "", 0).instantiate())
	for again in 2:
		equal(copy.get_node("Picture").read().wait().get_pixel(2, 1), Color.RED)
		copy.run()
		equal(await contents(copy.get_node("Totals")), uints([6, 7]))
		equal(copy.get_node("Totals").count, 4)
		copy.get_node("Picture").clear()
		copy.reset_state()
	expect_error("Totals: initial_data")
	totals.initial_data = ["text"]
	equal(totals.initial_data, [5, 6])


func test_constants_belong_to_enums_and_ints_still_pass():
	for type in Array(ClassDB.get_class_list()).filter(func(c): return c.begins_with("Compute")):
		for constant in ClassDB.class_get_integer_constant_list(type, true):
			check(ClassDB.class_get_integer_constant_enum(type, constant, true), constant)
	var script := GDScript.new()
	script.source_code = """enum Own {FIRST, SECOND}
static func use(pipeline: ComputePipeline) -> ComputePipeline.RunMode:
	pipeline.backend = 2
	pipeline.run_mode = Own.SECOND
	return pipeline.run_mode as ComputePipeline.RunMode"""
	equal(script.reload(), OK)
	equal(script.use(own(ComputePipeline.new())), ComputePipeline.RunMode.RUN_ONCE)


func test_a_glsl_file_has_its_hints_too(backend):
	var job = ComputeServer.run(shader("hinted"), {numbers = [1]}, null, backend)
	near((await job.wait_async()).numbers, [3.5])
