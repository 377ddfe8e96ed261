extends SceneTree
## Quits while the CPU backend is inside a loop that never ends.


func _initialize():
	var shader = load("res://shaders/cpu/endless.glsl")
	var job = ComputeServer.run(shader, {data = 4096}, null, ComputeServer.BACKEND_CPU)
	OS.delay_msec(100)
	if not job.is_done():
		print("EXIT TEST DONE")
	quit()
