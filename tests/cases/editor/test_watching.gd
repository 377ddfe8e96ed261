@tool
extends EditorCase
## Run, Step and Reset, the graph, and the viewers.

const COUNT := """#version 450
layout(local_size_x = 64) in;
struct Cell { float steps; float odd; };
layout(binding = 0) buffer Cells { Cell cells[]; };
layout(binding = 1) readonly buffer CellsPrevious { Cell cells_previous[]; };
void main() {
	uint i = gl_GlobalInvocationID.x;
	cells[i] = Cell(cells_previous[i].steps + 1.0, i == 13 ? sqrt(-cells_previous[i].steps - 1.0) : i);
}"""


func open_counter():
	var root := ComputePipeline.new()
	root.name = "Sim"
	var cells := make_buffer(20, root, "Cells")
	cells.history = 1
	var kernel := ComputeKernel.new()
	kernel.name = "Count"
	kernel.shader = await import("count.comp", COUNT)
	root.add_child(kernel)
	cells.initial_data = [{steps = 100.0}]
	return await open(root)


func steps(root):
	return root.get_node("Cells").get_data()[0].steps


func column(table: Tree, index):
	if not table.get_root():
		return []
	return table.get_root().get_children().map(func(row): return row.get_text(index))


func test_run_step_and_reset():
	var root = await open_counter()
	for stage in [root.get_node("Count"), root]:
		await inspect(stage)
		await click(await control("Step"))
		await click(await control("Step"))
		equal(steps(root), 102.0)
		await click(await control("Run"))
		await until(func(): return steps(root) > 105)
		await click(await control("Run"))
		var paused = steps(root)
		await frames(5)
		equal(steps(root), paused)
		await click(await control("Reset"))
		equal(steps(root), 100.0)
	root.run_mode = ComputePipeline.RUN_PROCESS
	root.run_in_editor = true
	await click(await control("Step"))
	await click(await control("Reset"))
	await frames(5)
	equal([steps(root), root.run_in_editor], [100.0, true], "Step has paused it, unsaved")
	await click(await control("Run"))
	await until(func(): return steps(root) > 102)


func test_the_graph():
	var root = await open_counter()
	var sum := ComputeReduce.new()
	sum.name = "Sum"
	root.add_child(sum)
	sum.owner = root
	await inspect(root)
	await click(await control("ShowGraph"))
	var graph: GraphEdit = panel("ComputeGraph", "Graph")
	await until(func(): return graph.has_node("Card3"))
	var texts := func(card):
		var labels = graph.get_node(card).get_children()
		return labels.map(func(label): return label.text)
	equal(texts.call("Card0"), ["cells", "cells_previous (age 1)"])
	equal([texts.call("Card1"), texts.call("Card2")], [["Cells"], ["Cells"]])
	equal(graph.get_connection_list().size(), 2)
	equal(texts.call("Card3"), ["Input is not set."])
	var red: Color = editor.get_editor_theme().get_color("error_color", "Editor")
	equal(graph.get_node("Card3/Problems").get_theme_color("font_color"), red)

	sum.free()
	await click(panel("ComputeGraph", "Timings"))
	await until(func(): return root.profile)
	root.run_mode = ComputePipeline.RUN_PROCESS
	root.run_in_editor = true
	await until(func(): return graph.get_node("Card0").title.ends_with(" ms"))
	await click(graph.get_node("Card0"), Vector2(20, 10))
	equal(editor.get_selection().get_selected_nodes(), [root.get_node("Count")])


func test_the_graph_shows_the_followers_that_a_stage_moves():
	var root := ComputePipeline.new()
	root.name = "Sim"
	var nodes = {Ids = ComputeBuffer.new(), Badges = ComputeBuffer.new(), Sort = ComputeSort.new()}
	for key in nodes:
		nodes[key].name = key
		root.add_child(nodes[key])
	nodes.Ids.initial_data = PackedInt32Array([2, 1])
	nodes.Badges.element_type = ComputeBuffer.ELEMENT_INT
	nodes.Badges.follows = nodes.Ids
	nodes.Sort.keys = nodes.Ids
	await inspect(await open(root))
	await click(await control("ShowGraph"))
	var graph: GraphEdit = panel("ComputeGraph", "Graph")
	var texts := func(card):
		return graph.get_node(card).get_children().map(func(it): return it.text)
	await until(func(): return graph.has_node("Card4") and texts.call("Card0")[0] == "keys")
	equal(
		[texts.call("Card0"), texts.call("Card4")],
		[["keys", "moved too"], ["Badges (follows Ids)"]]
	)


func test_the_table_sorts_and_marks_nan():
	var root = await open_counter()
	root.run()
	await inspect(root.get_node("Cells"))
	var table: Tree = await control("Table")
	var summary: Label = await control("Summary")
	await until(func(): return summary.text.ends_with("1 with NaN or infinity"))
	for again in 2:
		table.column_title_clicked.emit(2, MOUSE_BUTTON_LEFT)
	await until(func(): return column(table, 2).slice(0, 3) == ["NaN", "19", "18"])
	equal(column(table, 0)[0], "13")
	var red: Color = editor.get_editor_theme().get_color("error_color", "Editor")
	equal(table.get_root().get_child(0).get_custom_color(2), red)


func test_the_debugger_shows_a_running_game():
	var root = await open_counter()
	root.run_mode = ComputePipeline.RUN_PROCESS
	var texture := ComputeTexture.new()
	texture.name = "Heights"
	texture.initial_image = Image.create_empty(2, 1, false, Image.FORMAT_RF)
	texture.initial_image.set_pixel(0, 0, Color(NAN, 0, 0))
	root.add_child(texture)
	texture.owner = root
	editor.save_scene()
	editor.play_current_scene()
	var tab: Control = panel("Resources").get_parent()
	var shown: Node = tab
	while shown:
		if shown.get_parent() is TabContainer:
			shown.get_parent().current_tab = shown.get_parent().get_tab_idx_from_control(shown)
		shown = shown.get_parent()
	var table: Tree = tab.find_child("Table", true, false)
	await until(func(): return float((column(table, 1) + ["0"])[0]) > 103)
	equal(steps(root), 100.0, "the editor's copy has not run")
	var list: ItemList = tab.get_node("Resources")
	equal(range(list.item_count).map(list.get_item_text), ["Sim/Cells", "Sim/Heights"])
	list.select(1)
	var picture: TextureRect = tab.find_child("Picture", true, false)
	await until(func(): return picture.texture != null)
	var image := picture.texture.get_image()
	equal([image.get_pixel(0, 0), image.get_pixel(1, 0)], [Color.MAGENTA, Color.BLACK])
	editor.stop_playing_scene()
