extends RefCounted
## Random calls on a few nodes, each also applied to plain arrays. Every read must agree with them.

const Caller := preload("caller.gd")
const EveryClass := preload("res://support/every_class.gd")
const ModelArmy := preload("model_army.gd")
const ModelBuffer := preload("model_buffer.gd")
const ModelKernel := preload("model_kernel.gd")
const ModelMeshes := preload("model_meshes.gd")
const ModelWorld := preload("model_world.gd")
const ModelTexture := preload("model_texture.gd")
const ADD := preload("res://shaders/add.glsl")
const ACTIONS := {
	change_buffer = 160,
	copy_buffer = 15,
	change_kernel = 120,
	dispatch = 160,
	run_pipeline = 40,
	run_library_stage = 20,
	use_texture = 50,
	use_world = 90,
	use_army = 90,
	use_meshes = 25,
	read = 160,
	read_now = 10,
	reprioritize = 25,
	look = 20,
	refuse_library_stage = 8,
	cancel = 5,
	free_node = 6,
	start_thread = 5,
	load_on_thread = 1,
	pass_frame = 20,
}

var caller: Caller
var test: TestCase
var buffers := []
var kernels := []
var texture: ModelTexture
var meshes: ModelMeshes
var worlds := []
var army: ModelArmy
var pipelines := []
var library := {}
## The reads that have not been compared yet: the job, what it must give, whether it may be skipped.
var reads := []
var threads := []
var every_class = EveryClass.packed()


func _init(test_case):
	test = test_case
	caller = Caller.new(test)
	for index in 5:
		buffers.append(ModelBuffer.new(caller))
	for index in 4:
		kernels.append(ModelKernel.new(caller, buffers))
	texture = ModelTexture.new(caller)
	meshes = ModelMeshes.new(caller)
	var shelf = ModelWorld.Shelf.new()
	worlds = [ModelWorld.new(caller, shelf), ModelWorld.new(caller, shelf)]
	army = ModelArmy.new(caller)
	pipelines = [test.add(ComputePipeline.new()), test.own(ComputePipeline.new())]
	for type in ["Sort", "Scan", "Reduce", "Compact"]:
		library[type] = test.add(ClassDB.instantiate("Compute" + type))


## Makes at least [param calls] calls, and leaves their work unfinished.
func play(calls):
	while caller.calls < calls:
		await call(caller.weighted(ACTIONS))
	while not threads.is_empty():
		await pass_frame()


func finish():
	for buffer in buffers:
		reads.append(buffer.read() + [false])
	for world in worlds + [army]:
		reads.append(world.read() + [false])
	await caller.settle()
	meshes.compare(_place())
	compare_reads()
	test.equal(reads, [])


func change_buffer():
	caller.pick(buffers).change()


func copy_buffer():
	caller.pick(buffers).copy_from(caller.pick(buffers))


func change_kernel():
	var kernel = caller.pick(kernels)
	await kernel.call(caller.weighted(kernel.CHANGES))


func dispatch():
	var kernel = caller.pick(kernels)
	if not kernel.can_run() and not caller.one_in(4):
		kernel.rebind()
	kernel.dispatch()


## The second pipeline is a stage of the first. Now and then they keep their stages, and their plan.
func run_pipeline():
	var inner = pipelines[1]
	if inner.stages.is_empty() or caller.one_in(2):
		var some = range(3).map(func(_index): return caller.pick(kernels).node)
		caller.assign(inner, "stages", Array(some.slice(1), TYPE_OBJECT, "Node", null))
		caller.assign(pipelines[0], "stages", [inner, some[0], inner] as Array[Node])
		caller.assign(caller.pick(pipelines), "iterations", 1 + caller.below(3))
		caller.assign(caller.pick(pipelines), "backend", caller.below(4))
		caller.assign(caller.pick(pipelines), "priority", caller.below(5) - 2)
	var pipeline = caller.pick(pipelines)
	var order = _kernels_of(pipeline)
	if order.all(func(kernel): return kernel.can_run()):
		caller.invoke(pipeline, "run")
		for kernel in order:
			kernel.run()
	else:
		caller.refuse(pipeline, "run")


func run_library_stage():
	var type = caller.pick(library.keys())
	var stage = library[type]
	var buffer = caller.pick(buffers)
	var live = Array(buffer.live())
	caller.assign(stage, "backend", caller.below(4))
	caller.assign(stage, "priority", caller.below(5) - 2)
	if type == "Sort":
		caller.assign(stage, "keys", buffer.node)
		caller.invoke(stage, "run")
		var order = range(live.size())
		order.sort_custom(func(a, b): return [live[a], a] < [live[b], b])
		buffer.reorder(order)
		return
	var sums = [0]
	for value in live:
		sums.append((sums[-1] + value) & 0xFFFFFFFF)
	var kept = live.filter(func(value): return value != 0)
	var expected = {Scan = sums.slice(0, -1), Reduce = sums.slice(-1), Compact = kept}[type]
	var output := ComputeBuffer.new()
	caller.assign(stage, "input", buffer.node)
	caller.assign(stage, "output", output)
	if type == "Compact":
		caller.assign(stage, "flags", buffer.node)
	caller.invoke(stage, "run")
	reads.append([caller.invoke(output, "read"), PackedInt64Array(expected), false])
	output.free()


## Points a library stage at the model's buffers, which a run would resize or sort.
func _aim_library_stage():
	var stage = caller.pick(library.values())
	for property in ["keys", "input", "flags", "output"]:
		if property in stage:
			caller.assign(stage, property, caller.pick(buffers).node)
	return stage


## Neither call may change anything, so the model stays as it is.
func look():
	var stage = caller.pick([_aim_library_stage(), caller.pick(kernels).node] + pipelines)
	caller.invoke(stage, "get_warnings")
	if stage is ComputeKernel:
		caller.invoke(stage, "warm_up")


## The stage is sound, but the kernel after it has no shader.
func refuse_library_stage():
	var pipeline := ComputePipeline.new()
	var empty := ComputeKernel.new()
	caller.assign(pipeline, "stages", [_aim_library_stage(), empty] as Array[Node])
	caller.refuse(pipeline, "run")
	pipeline.free()
	empty.free()


func reprioritize():
	if not caller.unfinished.is_empty():
		caller.assign(caller.pick(caller.unfinished.values()), "priority", caller.below(9) - 4)


func use_texture():
	match caller.below(3):
		0:
			texture.change()
		1:
			texture.add(caller.pick(buffers))
		2:
			reads.append(texture.read() + [false])


func use_world():
	var world = caller.pick(worlds)
	if caller.one_in(3):
		reads.append(world.read() + [false])
	else:
		await world.call(caller.weighted(world.CHANGES))
	test.check(worlds[0].multimesh() != worlds[1].multimesh(), "two scenes share a MultiMesh")


func use_army():
	if caller.one_in(3):
		reads.append(army.read() + [false])
	else:
		army.call(caller.weighted(army.CHANGES))


func use_meshes():
	meshes.call(caller.weighted(meshes.CHANGES))


func read():
	reads.append(caller.pick(buffers).read() + [false])


func read_now():
	var buffer = caller.pick(buffers)
	if caller.one_in(2) or caller.unfinished.is_empty():
		test.equal(caller.invoke(buffer.node, "get_data"), buffer.live(), _place())
	else:
		var job = caller.pick(caller.unfinished.values())
		caller.invoke(job, "wait")
		test.check(job.is_done(), _place())


## A cancelled job may or may not have run. Reads under way must be right or skipped, never wrong,
## and then the nodes start again from the model.
func cancel():
	if caller.unfinished.is_empty():
		return
	caller.invoke(caller.pick(caller.unfinished.values()), "cancel")
	# A drain gives what has arrived, whatever is cancelled, and so do the reads that follow it.
	if caller.unfinished.values().any(func(job): return job.get_meta("call") == "drain"):
		reads.clear()
	for pending in reads:
		pending[2] = true
	for resource in buffers + worlds + [texture, army]:
		resource.restore()


func free_node():
	if caller.one_in(6):
		texture.node.free()
		texture = ModelTexture.new(caller)
	elif caller.one_in(4):
		kernels.pop_at(caller.below(kernels.size())).node.free()
		kernels.append(ModelKernel.new(caller, buffers))
		caller.assign(pipelines[1], "stages", [] as Array[Node])
	else:
		buffers.pop_at(caller.below(buffers.size())).node.free()
		buffers.append(ModelBuffer.new(caller))


func start_thread():
	if threads.size() < 3:
		var backend = caller.pick([ComputeServer.BACKEND_BACKGROUND, ComputeServer.BACKEND_CPU])
		threads.append(Thread.new())
		threads[-1].start(_add_on_thread.bind(caller.below(1000), backend, caller.one_in(4)))
		caller.calls += 2


func load_on_thread():
	if threads.size() < 3:
		threads.append(Thread.new())
		threads[-1].start(_instantiate.bind(every_class))
		caller.calls += 1
		# With no renderer the engine's table of textures is not thread-safe, so this thread waits.
		if DisplayServer.get_name() == "headless":
			test.check(threads.pop_back().wait_to_finish(), "a thread got a wrong scene")


func pass_frame():
	await caller.pass_frame()
	meshes.compare(_place())
	compare_reads()
	for thread in threads.filter(func(each): return not each.is_alive()):
		test.check(thread.wait_to_finish(), "a thread got a wrong result")
		threads.erase(thread)


func compare_reads():
	var later = []
	for pending in reads:
		var job = pending[0]
		if not job.is_done():
			later.append(pending)
		elif not (pending[2] and job.error == ERR_SKIP):
			var is_query = job.result is Dictionary and job.result.has("total")
			test.equal(job.result.agents if is_query else job.result, pending[1], _place())
	reads = later


static func _add_on_thread(amount, backend, cancels):
	var job = ComputeServer.run(ADD, {totals = [1, 2], amount = amount}, null, backend)
	if cancels:
		job.cancel()
	var result = job.wait()
	if cancels and job.error == ERR_SKIP:
		return result == null
	return result == {totals = PackedInt64Array([1 + amount, 2 + amount])}


static func _instantiate(scene):
	var top = scene.instantiate()
	var is_whole = EveryClass.is_whole(top)
	top.free()
	return is_whole


## The enabled kernels that one run goes through, in order.
func _kernels_of(stage):
	if stage is ComputeKernel:
		return kernels.filter(func(kernel): return kernel.node == stage and stage.enabled)
	var order = []
	for iteration in stage.iterations:
		for inner in stage.stages:
			order += _kernels_of(inner)
	return order


func _place():
	return "seed %d, by call %d" % [Caller.options.seed, caller.calls]
