extends SceneTree
## Quits with reads, handlers and an automatic pipeline in flight on both backends.


func _initialize():
	await process_frame
	for backend in [ComputeServer.BACKEND_FRAME, ComputeServer.BACKEND_BACKGROUND]:
		var pipeline = ComputePipeline.new()
		pipeline.backend = backend
		pipeline.run_mode = ComputePipeline.RUN_PROCESS
		pipeline.profile = true
		var totals = ComputeBuffer.new()
		totals.name = "Totals"
		totals.count = 100_000
		totals.auto_read = true
		var kernel = ComputeKernel.new()
		kernel.shader = load("res://shaders/add.glsl")
		pipeline.add_child(totals)
		pipeline.add_child(kernel)
		root.add_child(pipeline)
	for frame in 5:
		await process_frame
	for pipeline in root.get_children():
		pipeline.run()
		pipeline.get_node("Totals").read().completed.connect(func(_result): pass)
		await_forever(pipeline.run().completed)
	print("EXIT TEST DONE")
	quit()


# It takes no job, as the engine leaks the variables of a function that never resumes.
func await_forever(completed):
	await completed
