@tool
extends EditorCase

const COUNT := """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Runs { uint runs[]; };
layout(push_constant) uniform Push { uint extra; };
void main() { runs[gl_GlobalInvocationID.x] += 1 + extra; }"""


func open_counter(run_mode, file = "scene.tscn"):
	var root := ComputePipeline.new()
	root.name = "Sim"
	root.run_mode = run_mode
	make_buffer(1, root, "Runs")
	var kernel := ComputeKernel.new()
	kernel.name = "Count"
	kernel.shader = await import("count.comp", COUNT)
	root.add_child(kernel)
	return await open(root, file)


func runs(pipeline):
	return pipeline.get_node("Runs").get_data()[0]


func frames_drawn_in(ticks):
	var before := Engine.get_frames_drawn()
	await frames(ticks)
	return Engine.get_frames_drawn() - before


func becomes_idle():
	for _try in 20:
		if await frames_drawn_in(40) == 0:
			return true
	return false


func test_the_editor_draws_only_while_there_is_work():
	var pipeline = await open_counter(ComputePipeline.RUN_PROCESS)
	OS.low_processor_usage_mode = true
	await inspect(pipeline.get_node("Runs"))
	check(await becomes_idle(), "with the preview off")
	equal(runs(pipeline), 0)
	await inspect(pipeline.get_node("Count"))
	pipeline.run_in_editor = true
	await frames(10)
	check(await frames_drawn_in(10) >= 9, "the preview moves")
	check(runs(pipeline) > 0)
	pipeline.get_node("Count").only_when_changed = true
	check(await becomes_idle(), "with nothing to run")


func test_run_once_runs_again_after_each_edit():
	var pipeline = await open_counter(ComputePipeline.RUN_ONCE)
	pipeline.run_in_editor = true
	await frames(8)
	equal(runs(pipeline), 1)
	pipeline.set("shader_parameter/extra", 10)
	await frames(8)
	equal(runs(pipeline), 12)


func test_it_survives_switching_and_closing_tabs():
	var first = await open_counter(ComputePipeline.RUN_PROCESS)
	first.run_in_editor = true
	await until(func(): return runs(first) > 0)
	var second = await open_counter(ComputePipeline.RUN_PROCESS, "second.tscn")
	second.run_in_editor = true
	await inspect(second.get_node("Runs"))
	var paused_at = runs(first)
	await until(func(): return runs(second) > 2)
	equal(runs(first), paused_at, "a hidden tab rests")
	editor.close_scene()
	await until(func(): return runs(first) > paused_at)


func test_the_scene_dock_follows_the_warnings():
	var pipeline = await open_counter(ComputePipeline.RUN_MANUAL)
	var dock = editor.get_base_control().find_children("*", "SceneTreeDock", true, false)[0]
	var tooltips := func():
		var found := ""
		for tree in dock.find_children("*", "Tree", true, false):
			if tree.is_visible_in_tree() and tree.get_root():
				var item: TreeItem = tree.get_root().get_child(1)
				for index in item.get_button_count(0):
					found += item.get_button_tooltip_text(0, index)
		return found
	check("Nothing is bound" not in tooltips.call())
	pipeline.get_node("Runs").name = "Walks"
	await until(func(): return 'Nothing is bound to port "runs"' in tooltips.call())
	pipeline.get_node("Walks").name = "Runs"
	await until(func(): return "Nothing is bound" not in tooltips.call())
