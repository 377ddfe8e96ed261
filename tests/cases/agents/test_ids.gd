extends LibraryCase
## Agents by their ids: ComputeIndex and update(), against plain loops.

const INDEX := '#include "res://addons/compute_nodes/include/index.glslinc"\n'
const UNIT := "struct Unit { vec3 place; int id; float health; bool is_hurt; float gear[2]; };"

var pipeline: ComputePipeline
var units: ComputeBuffer


func prepare(backend, ids, spare = 5):
	pipeline = make_pipeline(backend)
	units = child(pipeline, ComputeBuffer.new(), "Units", {count = ids.size() + spare})
	units.counted = true
	make_inline(pipeline, ["Unit units"], "units[i].health += 1.0;", {}, UNIT)
	units.append({id = ids})
	pipeline.run()


func look_up(wanted, declarations = "INDEX(2, roster);"):
	make_buffer(PackedInt32Array(wanted), pipeline, "Wanted")
	var body = "wanted[i] = INDEX_OF(roster, wanted[i]);"
	return make_inline(pipeline, ["int wanted"], body, {}, INDEX + declarations)


func found():
	pipeline.run()
	return Array(pipeline.get_node("Wanted").get_data())


func test_an_index_finds_the_first_live_agent_with_any_id(backend):
	var odd = PackedInt32Array([0, -1, -0x80000000, 0x7FFFFFFF, 0])
	var sparse = PackedInt32Array(range(0, 3000 << 16, 1 << 16))
	for ids in [odd, ints(3000), ints(3000, -50, 50), sparse]:
		prepare(backend, ids + PackedInt32Array([12345]), 0)
		units.counter.write([ids.size()])
		child(pipeline, ComputeIndex.new(), "Roster", {agents = units, id_field = "id"})
		var wanted = Array(ids + ints(99)) + [12345]
		look_up(wanted)
		equal(found(), wanted.map(ids.find))


func test_an_index_of_nobody_finds_nobody(backend):
	pipeline = make_pipeline(backend)
	var agents = make_buffer(0, pipeline)
	var index = child(pipeline, ComputeIndex.new(), "Roster", {agents = agents, enabled = false})
	look_up([0, 5])
	equal(found(), [-1, -1], "it has not run")
	index.enabled = true
	equal(found(), [-1, -1])
	agents.set_data(PackedInt32Array([4, -1]))
	equal(found(), [1, 1], "plain ids")


func test_a_port_takes_the_bound_index_then_the_named_one_then_the_last(backend):
	pipeline = make_pipeline(backend)
	var indexes = []
	for node_name in ["First", "Roster", "Last"]:
		var ids = make_buffer(PackedInt32Array(range(7 - indexes.size(), 8)))
		indexes.append(child(pipeline, ComputeIndex.new(), node_name, {agents = ids}))
	var kernel = look_up([7])
	var again = func():
		pipeline.get_node("Wanted").set_data([7])
		return found()
	equal(found(), [1])
	pipeline.move_child(indexes[1], -1)
	equal(again.call(), [1], "one of that name after the kernel holds its last run")
	indexes[1].name = "Other"
	equal(again.call(), [2])
	kernel.bind("roster", indexes[0])
	equal(again.call(), [0])
	expect_error('port "roster" takes a ComputeIndex')
	kernel.bind("roster", add(ComputeGrid.new()))


func test_an_index_that_cannot_be_right_is_refused():
	prepare(0, [3, 1])
	var index = child(pipeline, ComputeIndex.new(), "Roster", {agents = units})
	for field in [["", "must be named"], ["number", 'no field "number"'], ["health", "an int"]]:
		index.id_field = field[0]
		expect_error("Roster", field[1])
		refused(pipeline.run())
	index.id_field = "id"
	var keys = child(pipeline, ComputeBuffer.new(), "Keys", {follows = units})
	child(pipeline, ComputeSort.new(), "Sort", {keys = keys})
	var body = "keys[i] = INDEX_OF(roster, 3);"
	make_inline(pipeline, ["int keys"], body, {}, INDEX + "INDEX(2, roster);")
	expect_error("Sort reorders Units", "Roster")
	refused(pipeline.run())


func test_update_sets_the_members_of_the_agents_with_those_keys(backend):
	prepare(backend, ints(3000, -900, 900))
	var expected = units.get_data()
	var downloaded = stat("bytes_downloaded")
	for count in [1, 2, 700]:
		var keys = ints(count, -1000, 1000)
		var healths = PackedFloat32Array(range(count))
		var values = {
			health = healths, place = Vector3.ONE * count, is_hurt = true, gear = [count, 2]
		}
		equal(units.update("id", keys, values), OK)
		pipeline.run()
		for unit in expected:
			if unit.id in keys:
				unit.merge(values, true)
				unit.is_hurt = 1
				unit.health = healths[keys.rfind(unit.id)]
			unit.health += 1.0
	await pipeline.warm_up().wait_async()
	equal(stat("bytes_downloaded"), downloaded, "nothing is read back")
	near(units.get_data(), expected)


func test_update_takes_one_key_a_float_key_or_its_own_field(backend):
	prepare(backend, [1, 2, 3])
	units.counter.write([2])
	units.update("id", [1, 2, 3], {id = [2, 1, 9], gear = [[1, 2], [3, 4], [5, 6]]})
	units.update("id", 2, {health = -0.0})
	units.update("health", [0.0], {id = 7})
	units.update("id", [], {id = 0})
	units.counter.write([3])
	equal(units.read_field("id").wait(), PackedInt32Array([7, 1, 3]))
	near(units.read_field("gear").wait(), [[1, 2], [3, 4], [0, 0]])


func test_a_refused_update_changes_nothing():
	prepare(0, [1, 2])
	var before = units.get_data()
	for bad in [
		["number", [1], {health = 5}, 'no field "number"'],
		["id", [1], {health = 5, mana = 1}, 'no field "mana"'],
		["id", [1, 2], {health = [5]}, "1 values, but there are 2 keys"],
		["id", [1.5], {health = 5}, "keys"],
		["id", [1], {health = 5, place = "here"}, 'field "place"'],
		["place", [Vector3.ZERO], {health = 5}, "an int, a uint or a float"],
		["id", [1], 5, "a Dictionary"],
	]:
		expect_error("Units", "update", bad[3])
		check(units.update(bad[0], bad[1], bad[2]) != OK)
	equal(units.get_data(), before)
