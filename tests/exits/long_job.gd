extends "res://support/exit_test.gd"
## Quits during a job that would take minutes, with another queued behind it.


func leave_work(backends):
	if backends.is_empty():
		return
	await process_frame
	var inputs = {hashes = 1 << 24, rounds = 20_000}
	var job = ComputeServer.run(load("res://shaders/churn.glsl"), inputs, inputs.hashes)
	ComputeServer.run(load("res://shaders/double.glsl"), {data = [1]})
	while job.get_progress() == 0.0 and not job.is_done():
		await process_frame
