extends CoreCase
## Seeded random calls. `cargo xtask stress` runs these again and again, with other seeds.

const Caller := preload("caller.gd")
const Model := preload("model.gd")
const Monkey := preload("monkey.gd")


func timeout_seconds():
	return 60.0 + Caller.options.calls / 50.0


func test_results_agree_with_a_plain_model():
	var automatic = make_pipeline()
	var totals = make_buffer([0], automatic, "Totals")
	make_adder(0, null, 1, automatic)
	automatic.run_mode = ComputePipeline.RUN_PROCESS
	var runs = record(automatic.completed)

	allow_refusals("elements were dropped")
	var model = Model.new(self)
	model.caller.overflows = true
	await model.play(Caller.options.calls * 3 / 4)
	automatic.run_mode = ComputePipeline.RUN_MANUAL
	await model.finish()
	var steps = totals.get_data()
	await frames(2)
	check(runs, "the automatic pipeline never ran")
	equal(steps, uints([runs.size()]), "a pipeline that ran by itself meanwhile")


func test_any_call_is_done_or_refused():
	var monkey = Monkey.new(self)
	await monkey.play(Caller.options.calls / 4)
	await monkey.finish()
	var out = await ComputeServer.run(shader("double"), {data = [4]}).wait_async()
	equal(out.data, floats([8]))
