@tool
extends "rig.gd"
## What the self-test runs: each kind of port and transfer, and each library stage.

const METHODS := {
	"parameters and exact sizes": &"parameters",
	"large transfers": &"large_transfers",
	"fields, copies and clears": &"fields",
	"history and mixed backends": &"history",
	"live counts and events": &"events",
	"indirect dispatches": &"indirect",
	"shared memory and atomics": &"atomics",
	"raw RIDs and MultiMeshes": &"engine_buffers",
	"storage images and mipmaps": &"images",
	"samplers": &"samplers",
	"ComputeSort": &"sort",
	"ComputeScan": &"scan",
	"ComputeReduce": &"reduce",
	"ComputeCompact": &"compact",
	"ComputeGrid": &"grid",
	"followers, ids and ComputeIndex": &"populations",
	"culling": &"culling",
	"ComputeNoise": &"noise",
	"ComputeFlowField": &"flow_field",
	"ComputeIsosurface and ComputeMesh": &"meshes",
}
const INCLUDE := '#include "res://addons/compute_nodes/include/%s.glslinc"\n'
const DATA := "layout(binding = 0) buffer Data { int data[]; };"
const PLACES := "layout(binding = 1) readonly buffer Places { vec2 places[]; };"


func parameters() -> void:
	var data := buffer("Data", _numbers(1001))
	var declarations := """layout(push_constant) uniform Pushed { int pushed; };
		layout(binding = 1) uniform Block { vec3 place; };
		layout(set = 1, binding = 0) readonly buffer Stored { int stored; };
		layout(constant_id = 0) const int baked = 1;"""
	var body := "data[i] = data[i] * baked + pushed + int(place.z) * stored + data.length();"
	var stage := kernel(DATA + declarations, body)
	var values := {pushed = 7, place = Vector3(1, 2, 3), stored = 11, baked = 5}
	for parameter: String in values:
		stage.set_shader_parameter(parameter, values[parameter])
	jobs.append(stage.dispatch(990))
	run([data])


func large_transfers() -> void:
	var block := _numbers(1009)
	var many := PackedInt32Array()
	while many.size() < 1_000_000:
		many.append_array(block)
	var data := buffer("Data", many)
	kernel(DATA, "data[i] ^= int(i);")
	run([data])


func fields() -> void:
	var items := output("Items", 1001)
	var declarations := """struct Item { vec3 place; int id; mat2 turn; };
		layout(binding = 0) buffer Items { Item items[]; };"""
	kernel(declarations, "items[i].place += vec3(i, items[i].id, 1); items[i].id += 3;")
	run()
	items.write_field("id", _numbers(500), 20)
	run()
	var copy := output("Copy")
	copy.copy_from(items)
	items.clear()
	run()
	jobs.append_array([items.read_field("place"), copy.read_bytes(480, 4800)])


func history() -> void:
	var data := buffer("Data", _numbers(1001))
	data.history = 1
	var previous := "layout(binding = 1) readonly buffer Old { int data_previous[]; };"
	kernel(DATA + previous, "data[i] = data_previous[i] + data_previous[i / 2u];")
	kernel(DATA, "data[i] %= 997;").backend = ComputeServer.BACKEND_CPU
	run()
	run([data])


func events() -> void:
	var data: ComputeBuffer = add(ComputeBuffer.new(), "Data", {count = 5000, counted = true})
	var heard: ComputeBuffer = add(ComputeBuffer.new(), "Heard", {count = 5000, counted = true})
	var declarations := INCLUDE % "append" + DATA + "APPEND_BUFFER(1, int, heard);"
	kernel(declarations, "if (data[i]++ > 300) { APPEND(heard, data[i]); }")
	add(ComputeSort.new(), "Sort", {keys = heard})
	for count: int in [701, 2000]:
		data.append(_numbers(count))
		run([data])
		jobs.append(heard.drain())


func indirect() -> void:
	var data := buffer("Data", _numbers(640))
	var groups := output("Groups", 3)
	var declarations := "layout(binding = 0) buffer Groups { uint groups[]; };"
	var planner := kernel(declarations, "groups[i] = i == 0u ? 7u : 1u;")
	var stage := kernel(DATA, "data[i] += int(gl_NumWorkGroups.x * gl_WorkGroupID.x);")
	jobs.append_array([planner.dispatch(), stage.dispatch_indirect(groups), data.read()])


func atomics() -> void:
	buffer("Data", _numbers(1280))
	var totals := output("Totals")
	var declarations := """layout(binding = 1) buffer Totals { int most; float sum; };
		shared int tile[64];"""
	var body := """tile[i % 64u] = data[i]; barrier();
		atomicMax(most, tile[63u - i % 64u] - data[i]); atomicAdd(sum, float(data[i] % 4));"""
	jobs.append_array([kernel(DATA + declarations, body).dispatch(1280), totals.read()])


func engine_buffers() -> void:
	var data := buffer("Data", _numbers(101))
	var seen := output("Seen", 101)
	var instances := """struct Instance { vec4 x; vec4 y; };
		layout(binding = 1) buffer Instances { Instance instances[]; };"""
	var read_only := DATA.replace("buffer", "readonly buffer")
	var writer := kernel(read_only + instances, "instances[i].y.w = float(data[i]);")
	var declarations := "layout(binding = 0) buffer Seen { float seen[]; };"
	kernel(declarations + instances, "seen[i] = instances[i].y.w;")
	var multimesh := MultiMesh.new()
	multimesh.instance_count = 101
	pipeline.bind("instances", multimesh)
	if pipeline.backend == ComputeServer.BACKEND_FRAME:
		writer.bind("data", data.get_rid())
	run([seen])


func images() -> void:
	var types := {r8 = 0, rgba8 = 0, rgba16f = 1, r32f = 2, rgba32f = 0}
	var declarations := """layout(local_size_x = 8, local_size_y = 8) in;
		layout(binding = 0, %s) uniform image%s picture;"""
	var body := """AT at = AT(gl_GlobalInvocationID);
		imageStore(picture, at, imageLoad(picture, at) / 4.0 + vec4(gl_GlobalInvocationID, 9) / 99.0);"""
	for format: String in types:
		var type: int = types[format]
		var size := Vector3i(13 if type else 70, 18, 1 + 2 * type)
		var properties := {type = type, size = size, mipmaps = format == "rgba8"}
		var texture: ComputeTexture = add(ComputeTexture.new(), format, properties)
		var port := declarations % [format, ["2D", "2DArray", "3D"][type]]
		var stage := kernel(port, body.replace("AT", "ivec3" if type else "ivec2"))
		stage.bind("picture", texture)
		jobs.append_array([stage.dispatch(), stage.dispatch(), texture.read()])


func samplers() -> void:
	var image := _picture(Image.FORMAT_RGBA8, 4)
	var own: ComputeTexture = add(ComputeTexture.new(), "Own")
	own.write(image)
	var colors := output("Colors", 225)
	var declarations := """layout(binding = 0) buffer Colors { vec4 colors[]; };
		layout(binding = 1) uniform sampler2D own;
		layout(binding = 2) uniform sampler2D foreign;"""
	var body := """ivec2 at = ivec2(i % 15u, i / 15u);
		colors[i] = (texelFetch(own, at, 0) + textureLod(foreign, vec2(at + 1) / 16.0, 0.0)) / 2.0;"""
	kernel(declarations, body).bind("foreign", ImageTexture.create_from_image(image))
	run([colors])


func sort() -> void:
	var keys := buffer("Keys", _numbers(20_011))
	var values := buffer("Values", PackedInt32Array(range(20_011)))
	add(ComputeSort.new(), "Sort", {keys = keys, values = values})
	run([keys, values])


func scan() -> void:
	_filter(ComputeScan.new())


func reduce() -> void:
	_filter(ComputeReduce.new())


func compact() -> void:
	var stage := ComputeCompact.new()
	stage.flags = buffer("Flags", _numbers(20_011, 3))
	_filter(stage)


func grid() -> void:
	var stage: ComputeGrid = add(ComputeGrid.new(), "Grid", {agents = _places(), radius = 20.5})
	var data := output("Data", 3001)
	var body := "GRID_FOR_NEIGHBORS(places[i], n) { data[i] += int(n.index); }"
	kernel(INCLUDE % "grid" + DATA + PLACES, body)
	run([data])
	jobs.append(stage.query_nearest(Vector2(500.3, 100.1), 3))


func populations() -> void:
	var units: ComputeBuffer = add(ComputeBuffer.new(), "Units", {count = 3100, counted = true})
	var data: ComputeBuffer = add(ComputeBuffer.new(), "Data", {follows = units})
	var sums := output("Sums", 3)
	var filter := {filter_field = "team", filter_value = 1, reorder = true, radius = 20.5}
	var held := {agents = units, position_field = "place"}
	var foes: ComputeGrid = add(ComputeGrid.new(), "Foes", held.merged(filter))
	add(ComputeIndex.new(), "Roster", {agents = units, id_field = "id"})
	var declarations := """struct Unit { vec2 place; int id; int team; };
		layout(binding = 1) readonly buffer Units { Unit units[]; };
		layout(binding = 2) buffer Sums { int sums[]; };
		GRID(3, foes); INDEX(5, roster);"""
	var body := """data[i] += INDEX_OF(roster, units[i].id + 1);
		GRID_FOR_NEIGHBORS_IN(foes, units[i].place, 9.5, n) { atomicAdd(sums[units[i].team], 1); }"""
	kernel(INCLUDE % "grid" + INCLUDE % "index" + DATA + declarations, body)
	units.append({place = _places().get_data(), id = _numbers(3001), team = _numbers(3001, 3)})
	run()
	units.update("id", _numbers(200), {team = 1})
	units.append({id = [5, 6]})
	run([units, data])
	jobs.append_array([sums.drain(), foes.query_box(Rect2(99.5, 9.5, 200, 100), 0)])


func culling() -> void:
	_places()
	var seen := output("Seen", 1)
	var includes := INCLUDE % "camera" + INCLUDE % "multimesh"
	var body := """if (camera_sees(places[i], 1e9) && places[i].x < 300.0) {
		APPEND_INSTANCE(crowd, mat4(1), vec4(1), vec4(0)); }"""
	kernel(includes + PLACES + "MULTIMESH(2, crowd);", body)
	var declarations := "layout(binding = 0) buffer Seen { float seen[]; };"
	declarations += "layout(binding = 1) readonly buffer Crowd { vec4 crowd[]; };"
	kernel(declarations, "for (int row = 0; row < crowd.length(); row++) seen[0] += crowd[row].x;")
	pipeline.bind("crowd", MultiMesh.new())
	run([seen])


func noise() -> void:
	# A template may have been built without the class, so it is not named in code.
	for type: int in 6 if ClassDB.class_exists("FastNoiseLite") else 0:
		var settings: Resource = ClassDB.instantiate("FastNoiseLite")
		settings.set("noise_type", type)
		var heights := output("Heights%d" % type)
		var size: Variant = [Vector3i(9, 10, 11), Vector2i(33, 30)][type % 2]
		var properties := {noise = settings, size = size, step = 3.7, output = heights}
		var stage: ComputeNoise = add(ComputeNoise.new(), "Noise%d" % type, properties)
		jobs.append_array([stage.run(), heights.read()])


func flow_field() -> void:
	_places()
	var ways := output("Ways", 3001)
	var walls: ComputeTexture = add(ComputeTexture.new(), "Walls")
	walls.write(_picture(Image.FORMAT_R8, 1))
	var costs := Image.create_empty(2, 1, false, Image.FORMAT_RF)
	costs.set_pixel(1, 0, Color(3, 0, 0))
	var properties := {
		bounds = Rect2(-0.3, -0.3, 1024, 1024),
		cell_size = 32.0,
		obstacles = walls,
		costs = ImageTexture.create_from_image(costs),
		layers = 2,
	}
	var flow: ComputeFlowField = add(ComputeFlowField.new(), "Flow", properties)
	flow.set_layer_goals(1, [Vector2(500, 100)])
	var declarations := "layout(binding = 0) buffer Ways { vec2 ways[]; };"
	var body := "ways[i] = vec2(flow_distance(places[i], 1), wall_distance(places[i]));"
	kernel(INCLUDE % "flow" + declarations + PLACES, body)
	run([ways])


func meshes() -> void:
	var ball := PackedFloat32Array()
	for z: int in 12:
		for y: int in 12:
			for x: int in 12:
				ball.append(Vector3(x, y, z).distance_to(Vector3.ONE * 5.4) - 4.1)
	var properties := {field = buffer("Field", ball), size = Vector3i.ONE * 12}
	var surface: ComputeIsosurface = add(ComputeIsosurface.new(), "Surface", properties)
	surface.normals = output("Normals")
	surface.indices = output("Indices")
	var mesh: ComputeMesh = add(ComputeMesh.new(), "Mesh")
	jobs.append_array([surface.run(), surface.normals.read(), surface.indices.read(), mesh.read()])


## In no order. The counts that are asked for fill no whole number of workgroups.
func _numbers(count: int, bound: int = 1000) -> PackedInt32Array:
	var numbers := PackedInt32Array()
	for index: int in count:
		numbers.append((((index + 1) * 0x9E3779B9 & 0xFFFFFFFF) >> 12) % bound)
	return numbers


func _picture(format: Image.Format, channels: int) -> Image:
	var bytes := PackedByteArray(Array(_numbers(16 * 16 * channels, 167)))
	return Image.create_from_data(16, 16, false, format, bytes)


## Whole numbers, so that no distance is within rounding of a radius that ends in a half.
func _places() -> ComputeBuffer:
	var places := PackedVector2Array()
	for x: int in _numbers(3001):
		places.append(Vector2(x, places.size() % 331))
	return buffer("Places", places)


## Runs a stage that has an `input` and an `output`.
func _filter(stage: Node) -> void:
	var result := output("Output")
	add(stage, "Stage", {input = buffer("Input", _numbers(20_011)), output = result})
	run([result])
