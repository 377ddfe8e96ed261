extends Benchmark
## What the benchmarks of the core classes share.

const RawKernel := preload("raw_kernel.gd")


func buffer_of(count: int, parent: Node = self) -> ComputeBuffer:
	var buffer := ComputeBuffer.new()
	buffer.count = count
	parent.add_child(buffer)
	return buffer


func kernel_of(file: RDShaderFile, ports: Dictionary, parent: Node = self) -> ComputeKernel:
	var kernel := ComputeKernel.new()
	kernel.shader = file
	parent.add_child(kernel)
	for port in ports:
		kernel.bind(port, ports[port])
	return kernel


## The milliseconds that a call takes.
func time(work: Callable) -> float:
	var start := Time.get_ticks_usec()
	work.call()
	return (Time.get_ticks_usec() - start) / 1000.0


## The median milliseconds of each call, taken in turns so that noise meets them all alike.
func race(rounds: int, calls: Array) -> Array:
	var times := calls.map(func(_call): return [])
	for turn in rounds:
		for index in calls.size():
			times[index].append(time(calls[index]))
	return times.map(median)


## The milliseconds of our work in one frame, with nothing drawn: what runs after the scripts,
## what runs before drawing, and the next frame's signals.
func frame_work() -> float:
	var spent := time(func(): RenderingServer.frame_pre_draw.emit())
	var marks := []
	var mark := func(): marks.append(Time.get_ticks_usec())
	# The add-on's handler is deferred, so it runs before a call that is deferred after it.
	await get_tree().process_frame
	mark.call()
	mark.call_deferred()
	await get_tree().create_timer(0).timeout
	return spent + (marks[1] - marks[0]) / 1000.0


## The longest frame, in milliseconds, until [param is_done] returns true for a frame's number.
func worst_frame(is_done: Callable) -> float:
	var worst := 0.0
	var frame := 0
	var last := Time.get_ticks_usec()
	var done := false
	while not done:
		done = is_done.call(frame)
		await get_tree().process_frame
		worst = maxf(worst, (Time.get_ticks_usec() - last) / 1000.0)
		last = Time.get_ticks_usec()
		frame += 1
	return worst
