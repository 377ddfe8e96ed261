@tool
extends EditorCase
## The self-test's item in Project > Tools, and other work in an editor that draws nothing.


func timeout_seconds() -> float:
	return 180.0


func _exit_tree():
	RenderingServer.render_loop_enabled = true
	super()


func test_the_menu_shows_a_report():
	await choose(get_tree().root, "Test Compute Nodes on This Machine")
	RenderingServer.render_loop_enabled = false
	var text: TextEdit = dialog("ComputeSelfTest").get_node("Report")
	await until(func(): return "trials passed" in text.text, 100_000)
	check("FAILED" not in text.text, text.text)
	dialog("ComputeSelfTest").get_ok_button().pressed.emit()


func test_nothing_waits_for_a_drawn_frame():
	await open_flock()
	var simulation: ComputePipeline = flock_node("Simulation")
	simulation.run_in_editor = false
	simulation.profile = true
	RenderingServer.render_loop_enabled = false
	var boids: ComputeBuffer = flock_node("Boids")
	var reads = record(boids.data_ready)
	boids.auto_read = true
	var texture: ComputeTexture = add(ComputeTexture.new())
	add(Sprite2D.new()).texture = texture.get_texture()
	var noise: ComputeNoise = add(ComputeNoise.new())
	noise.noise = FastNoiseLite.new()
	noise.output = texture
	var jobs := [simulation.run(), simulation.save_state(), noise.run(), texture.read()]
	jobs += [texture.save(SCRATCH + "/noise.res"), flock_node("Grid").query_nearest(Vector2.ONE)]
	await until(func(): return jobs.all(func(job): return job.is_done()))
	equal(jobs.map(func(job): return job.error), [OK, OK, OK, OK, OK, OK])
	await until(func(): return reads.size() > 0 and simulation.get_timings().size() > 0)
