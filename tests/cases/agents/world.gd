extends ComputePipeline
## A small simulation with all that a state holds: structs with history and a live count, a
## header, a texture, a plain buffer, a stage that runs once, and the clock.

const HEAD := """#version 450
layout(local_size_x = 64) in;
struct Body { %s };
"""
const FIELDS := "vec2 place; float heat; int id;"
const SPAWN := """
layout(binding = 0) buffer Bodies { float wind; Body bodies[]; };
void main() { int i = int(gl_GlobalInvocationID.x); bodies[i].id = i; bodies[i].heat = 1.0; }"""
const STEP := """
layout(binding = 0) buffer Bodies { float wind; Body bodies[]; };
layout(binding = 1) readonly buffer BodiesPrevious { float old_wind; Body bodies_previous[]; };
layout(binding = 2, r32f) uniform image2D trail;
layout(push_constant) uniform Clock { float time; int frame; };
void main() {
	uint i = gl_GlobalInvocationID.x;
	Body body = bodies_previous[i];
	body.place += vec2(body.heat * time, frame) + old_wind + bodies[i].heat;
	body.heat = body.heat * 0.5 + float(body.id);
	bodies[i] = body;
	if (i == 0u) {
		wind = old_wind + 0.25;
		imageStore(trail, ivec2(frame % 4, 1), imageLoad(trail, ivec2(frame % 4, 1)) + 1.0);
	}
}"""

var bodies := ComputeBuffer.new()
var notes := ComputeBuffer.new()
var trail := ComputeTexture.new()


func _init(chosen_backend = 0, capacity = 50, fields = FIELDS):
	name = "World"
	backend = chosen_backend
	# Fixed steps give every run the same delta, and processing is off so that only run() runs it.
	run_mode = RUN_FIXED
	process_mode = PROCESS_MODE_DISABLED
	bodies.name = "Bodies"
	bodies.count = capacity
	bodies.history = 1
	bodies.counted = true
	trail.name = "Trail"
	trail.size = Vector3i(4, 2, 1)
	for node in [bodies, notes, trail]:
		add_child(node)
	for code in [SPAWN, STEP]:
		var kernel = ComputeKernel.new()
		kernel.name = "Spawn" if code == SPAWN else "Step"
		kernel.shader = ComputeServer.compile(HEAD % fields + code)
		kernel.only_when_changed = code == SPAWN
		kernel.size_port = "bodies"
		add_child(kernel)


func begin(alive = 20, steps = 3):
	bodies.counter.write([alive])
	notes.set_data(PackedVector3Array([Vector3.UP, Vector3.ONE]))
	advance(steps)
	return self


func advance(steps):
	for step in steps:
		run()


## All that a script can see of it.
func seen():
	var image = trail.read().wait().get_data()
	var wind = bodies.read_field("wind").wait()
	return [bodies.get_data(), bodies.count, wind, notes.get_data(), image, clock_frame, clock_time]
