extends SceneTree
## Uses each stage for the first time in this process, on the backend that is the last argument, and
## prints the longest frame of each in milliseconds.

const ADD := preload("res://shaders/add.glsl")
const MARK := "WORST FRAMES "

var backend := OS.get_cmdline_user_args()[-1].to_int()


func _initialize():
	Engine.max_fps = 60
	for frame in 30:
		await process_frame
	var numbers = PackedFloat32Array(range(5000))
	var points = PackedVector2Array(range(5000).map(func(x): return Vector2(x, x % 70)))
	var noise = FastNoiseLite.new()
	var flat = {noise = noise, size = Vector3i(64, 64, 1), normalize = true}
	var field = ComputeTexture.new()
	root.add_child(field)
	var input = buffer(numbers)
	var uses = {
		nothing = func(): return null,
		generate = generate.bind(noise),
		kernel = run.bind(ComputeKernel, {"shader": ADD, "binding/totals": buffer([1])}),
		sort = run.bind(ComputeSort, {keys = input}),
		scan = run.bind(ComputeScan, {input = input, output = buffer()}),
		reduce = run.bind(ComputeReduce, {input = input, output = buffer()}),
		compact = run.bind(ComputeCompact, {input = input, flags = input, output = buffer()}),
		grid = run.bind(ComputeGrid, {agents = buffer(points), radius = 4.0}),
		noise = run.bind(ComputeNoise, flat.merged({output = field})),
		flow = run.bind(ComputeFlowField, {bounds = Rect2(0, 0, 999, 999), goals = [Vector2.ONE]}),
	}
	var worst = {}
	for title in uses:
		worst[title] = await worst_frame(uses[title])
	print(MARK, JSON.stringify(worst, "", false))
	quit()


func generate(noise):
	return ComputeNoise.generate(noise, Vector2i(64, 64), Vector3.ZERO, 1.0, backend)


func buffer(data = null):
	var node = ComputeBuffer.new()
	root.add_child(node)
	if data:
		node.set_data(data)
	return node


func run(type, properties):
	var stage = type.new()
	stage.backend = backend
	root.add_child(stage)
	for property in properties:
		stage.set(property, properties[property])
	return stage.run()


## From the frame of the call until ten frames after its job has ended. A failed job gives -1.
func worst_frame(use):
	var last = Time.get_ticks_usec()
	var job = use.call()
	var worst = 0
	var frames_left = 10
	while frames_left > 0:
		await process_frame
		worst = maxi(worst, Time.get_ticks_usec() - last)
		last = Time.get_ticks_usec()
		frames_left -= int(job == null or job.is_done())
	return worst / 1000.0 if job == null or job.error == OK else -1.0
