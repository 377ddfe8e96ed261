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
	var uses = {
		nothing = func(): return null,
		generate =
		func(): return ComputeNoise.generate(noise, Vector2i(64, 64), Vector3.ZERO, 1.0, backend),
		kernel = func(): return run(ComputeKernel, {"shader": ADD, "binding/totals": buffer([1])}),
		sort = func(): return run(ComputeSort, {keys = buffer(numbers)}),
		scan = func(): return run(ComputeScan, {input = buffer(numbers), output = buffer()}),
		reduce = func(): return run(ComputeReduce, {input = buffer(numbers), output = buffer()}),
		compact =
		## Uses each stage for the first time in this process, on the backend that is the last argument, and
		## prints the longest frame of each in milliseconds.
		func():
## Uses each stage for the first time in this process, on the backend that is the last argument, and
## prints the longest frame of each in milliseconds.

## Uses each stage for the first time in this process, on the backend that is the last argument, and
## prints the longest frame of each in milliseconds.

			var input = buffer(numbers)
			return run(ComputeCompact, {input = input, flags = input, output = buffer()}),
		grid = func(): return run(ComputeGrid, {agents = buffer(points), radius = 4.0}),
		noise =
		## Uses each stage for the first time in this process, on the backend that is the last argument, and
		## prints the longest frame of each in milliseconds.
		func():
## Uses each stage for the first time in this process, on the backend that is the last argument, and
## prints the longest frame of each in milliseconds.

## Uses each stage for the first time in this process, on the backend that is the last argument, and
## prints the longest frame of each in milliseconds.

## Uses each stage for the first time in this process, on the backend that is the last argument, and
## prints the longest frame of each in milliseconds.

			var field = ComputeTexture.new()
			root.add_child(field)
			var size = Vector3i(64, 64, 1)
			return run(ComputeNoise, {noise = noise, output = field, size = size, normalize = true}),
	}
	var worst = {}
	for title in uses:
		worst[title] = await worst_frame(uses[title])
	print(MARK, JSON.stringify(worst, "", false))
	quit()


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
