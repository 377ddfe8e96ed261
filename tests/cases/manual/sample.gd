extends ComputeCase
## What the manual's GDScript samples take for granted. Each runs as a method of one of these.

## The manual's shaders, compiled, by the file name in their first line.
var shaders := {}
var noise := FastNoiseLite.new()
var chunk := Vector2i(1, 2)
var glsl_text := ""
var wgsl_text := ""
var has_horde := false
var has_army := false


func shader(shader_name):
	return shaders[shader_name]


func _ready():
	for buffer_name in ["Numbers", "Alive", "Particles", "Vertices", "Indices"]:
		make_buffer(null, self, buffer_name)
	make_kernel("double_it.comp").name = "Double"
	make_kernel("move.comp", 0, {particles = $Particles}).name = "Move"
	var flock := make_pipeline()
	flock.name = "Flock"
	make_kernel("double_it.comp", 0, {data = make_buffer(8, flock)}, flock).name = "Steer"
	make_pipeline().name = "Simulation"
	make_kernel("double_it.comp", 0, {data = make_buffer(8)}, $Simulation)
	var others := {
		Kernel = ComputeKernel.new(),
		Field = ComputeTexture.new(),
		Sprite2D = Sprite2D.new(),
		MeshInstance3D = MeshInstance3D.new(),
		ProgressBar = ProgressBar.new(),
		MultiMeshInstance2D = MultiMeshInstance2D.new(),
	}
	for key in others:
		add(others[key]).name = key
	$MultiMeshInstance2D.multimesh = MultiMesh.new()
	if has_horde:
		_add_horde()
	if has_army:
		_add_army()


func _add_army():
	var army = child(self, ComputePipeline.new(), "Army")
	var units = child(army, ComputeBuffer.new(), "Units", {count = 1000, counted = true})
	child(army, ComputeBuffer.new(), "Targets", {follows = units})
	make_buffer(2, army, "Damage")
	child(army, ComputeIndex.new(), "Roster", {agents = units, id_field = "id"})
	var foes = {
		agents = units, position_field = "position", filter_field = "team", filter_value = 1
	}
	child(army, ComputeGrid.new(), "Foes", foes)
	child(army, ComputeFlowField.new(), "Flow", {bounds = Rect2(0, 0, 640, 360), layers = 4})
	make_kernel("march.comp", 0, {}, army)


func _add_horde():
	var horde := make_pipeline()
	horde.name = "Horde"
	horde.run_mode = ComputePipeline.RUN_FIXED
	horde.max_steps_per_frame = 1000
	horde.max_frames_in_flight = 1000
	for buffer_name in ["Enemies", "Kills"]:
		make_buffer(100, horde, buffer_name).counted = true
	var flow := ComputeFlowField.new()
	flow.bounds = Rect2(0, 0, 640, 360)
	var grid := ComputeGrid.new()
	grid.name = "Grid"
	grid.agents = horde.get_node("Enemies")
	grid.position_field = "position"
	horde.add_child(flow)
	horde.add_child(grid)
	make_kernel("fight.comp", 0, {}, horde)


func _exit_tree():
	ComputeServer.cpu_threads = 0
