class_name CoreCase
extends ComputeCase
## Short ways to write the data and the kernels that the tests of the core nodes share.


func floats(values):
	return PackedFloat32Array(values)


## What a buffer of [code]uint[/code] reads as.
func uints(values):
	return PackedInt64Array(values)


func contents(buffer):
	return await buffer.read().wait_async()


## A kernel that adds [param amount] to every [code]uint[/code] of [param totals].
func make_adder(backend, totals, amount = 1, parent = self) -> ComputeKernel:
	var kernel := make_kernel("add", backend, {totals = totals} if totals else {}, parent)
	kernel.set_shader_parameter("amount", amount)
	return kernel


## A stage that appends [param digit] to the buffer named Trace.
func make_digit(digit, parent) -> ComputeKernel:
	var kernel := make_kernel("append_digit", ComputeServer.BACKEND_AUTO, {}, parent)
	kernel.name = "Digit%d" % digit
	kernel.set_shader_parameter("digit", digit)
	return kernel


## Keeps the background busy for far longer than a test takes, until the job is cancelled.
func start_long_job(hashes = make_buffer()) -> ComputeJob:
	hashes.count = 1 << 22
	var kernel := make_kernel("churn", ComputeServer.BACKEND_BACKGROUND, {hashes = hashes})
	kernel.set_shader_parameter("rounds", 20_000)
	var job := kernel.dispatch(hashes.count)
	# A test that fails half-way must not hold up the next one.
	tree_exiting.connect(job.cancel)
	return job


## Runs [param work] on a new thread while frames go on, and returns its result.
func on_thread(work: Callable):
	var thread := Thread.new()
	thread.start(work)
	await until(func(): return not thread.is_alive())
	return thread.wait_to_finish()


## A figure of this process in bytes, or zero where the system does not tell.
func memory(key):
	var status = FileAccess.open("/proc/self/status", FileAccess.READ)
	while status != null and not status.eof_reached():
		var line = status.get_line()
		if line.begins_with(key):
			return line.to_int() * 1024
	return 0


## Skips the test unless [method leave_room] works here.
func can_limit_memory():
	if OS.get_name() != "Linux":
		skip("it needs prlimit")
	return OS.get_name() == "Linux"


## Limits the address space of this process, or with zero lifts the limit.
func leave_room(bytes):
	var limit = memory("VmSize") + bytes if bytes else "unlimited"
	equal(OS.execute("prlimit", ["--pid", str(OS.get_process_id()), "--as=%s:" % limit]), 0)


func load_on_threads(path):
	ResourceLoader.load_threaded_request(path, "", true, ResourceLoader.CACHE_MODE_IGNORE)
	var loading := ResourceLoader.THREAD_LOAD_IN_PROGRESS
	await until(func(): return ResourceLoader.load_threaded_get_status(path) != loading)
	# The engine leaks a scene that is collected before its loading task has let go of it.
	await get_tree().create_timer(0.25).timeout
	return ResourceLoader.load_threaded_get(path)
