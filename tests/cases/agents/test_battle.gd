extends ComputeCase
## Plays the battle demo.

const Match := preload("battle_match.gd")
const BLUE := 0
const RED := 1
const EVERYTHING := Rect2(0, 0, 1, 1)


func configurations() -> Array:
	return ["forward", "headless", "compatibility"]


func timeout_seconds() -> float:
	return 180.0


func ids(soldiers):
	var sorted = soldiers.map(func(soldier): return soldier.id)
	sorted.sort()
	return sorted


func selected_ids(game):
	return ids(game.selected.map(func(mark): return {id = int(mark.z)}))


func wounded(soldiers):
	return soldiers.filter(func(soldier): return soldier.health < 100)


func check_none_in_obstacles(played):
	var inside = (await played.soldiers()).filter(
		func(one): return played.is_in_obstacle(one.position)
	)
	equal(ids(inside), [], "soldiers in obstacles")


## With no red army, blue has nobody to charge at.
func rout_red(played):
	played.armies.get_node("Soldiers").update("army", [RED], {health = 0})
	await played.play(2)


func test_arrows_and_then_swords_decide_a_battle():
	var played = add(Match.new(640))
	var closest := INF
	var hurt := []
	for turn in 20:
		await played.play(8)
		var soldiers = await played.soldiers()
		hurt = wounded(soldiers)
		for soldier in soldiers:
			closest = minf(closest, absf(soldier.position.x))
		if hurt.size() > 5:
			break
	check(
		hurt.size() > 5 and closest > 2.0, "%d hurt, %f m from the middle" % [hurt.size(), closest]
	)

	played.armies.get_node("Shoot").enabled = false
	await played.play(150)
	var before = played.game.strengths
	await played.play(300)
	for army in [BLUE, RED]:
		var alive = await played.living(army)
		check(
			alive.size() < before[army] - 20, "swords left %d of %d" % [alive.size(), before[army]]
		)
		equal(played.game.strengths[army], alive.size())
	equal(ids(await played.soldiers()), range(1, 641), "the dead lie for a while")
	await check_none_in_obstacles(played)


func test_two_groups_are_selected_and_sent_round_obstacles():
	var played = add(Match.new(96))
	var game = played.game
	await rout_red(played)
	played.look_at_place(Vector2(-22, 0), 45.0)
	var blues = await played.living(BLUE)
	var middle = played.on_screen({position = Vector2(-23, 0)})
	var boxes = [Rect2(0, 0, 1, middle.y), Rect2(0, middle.y, 1, 1)]
	# One lies behind the ruined wall, and the other behind the rocks.
	var places = [Vector2(16, -42), Vector2(16, 28)]
	var groups = []
	for index in 2:
		await game.select(boxes[index])
		var inside = blues.filter(
			func(soldier): return boxes[index].has_point(played.on_screen(soldier))
		)
		check(inside.size() > 15)
		equal(selected_ids(game), ids(inside))
		groups.append(ids(inside))
		game.order(places[index])
	for turn in 8:
		await played.play(100)
		await check_none_in_obstacles(played)
	var soldiers = await played.soldiers()
	equal(ids(soldiers), ids(blues), "the dead are removed")
	for soldier in soldiers:
		var place = places[0 if soldier.id in groups[0] else 1]
		check(soldier.goal.distance_to(place) < 8.0, "%s has another's goal" % soldier)
		check(soldier.position.distance_to(soldier.goal) < 1.5, "%s has not arrived" % soldier)
	game.charge()
	var charging = (await played.soldiers()).filter(func(soldier): return soldier.group == BLUE)
	equal(ids(charging), groups[1])


func test_a_boulder_is_pushed_and_pushes():
	var played = add(Match.new(320))
	var game = played.game
	var boulder: RigidBody3D = game.boulders[0]
	# Only soldiers can move it, as it neither falls nor rolls.
	boulder.freeze = false
	boulder.gravity_scale = 0.0
	boulder.position = game.field.on_ground(Vector2(-18, 0), 2.3)
	for turn in 8:
		await played.play(10)
		await get_tree().physics_frame
	check(boulder.position.x > -18.0 and boulder.linear_velocity.x > 0.1, "it was not pushed")

	game.restart()
	await rout_red(played)
	var before = await played.living(BLUE)
	boulder.gravity_scale = 1.0
	game.hurl(Vector2(-20, 0), Vector2.LEFT)
	for turn in 90:
		await get_tree().physics_frame
		played.step()
		if boulder.position.x < -32.0:
			break
	var after := {}
	for soldier in await played.soldiers():
		after[soldier.id] = soldier
	var moved = before.filter(
		func(one): return one.position.distance_to(after[one.id].position) > 0.8
	)
	check(moved.size() > 5 and moved.size() < 100, "it moved %d" % moved.size())
	check(moved.any(func(soldier): return after[soldier.id].health < 100), "it hurt nobody")


func test_a_saved_battle_goes_on_and_a_restart_begins_again():
	var played = add(Match.new(320))
	var game = played.game
	await played.play(200)
	await game.select(EVERYTHING)
	game.order(Vector2(-40, 30))
	var describe = func():
		var goals = played.armies.get_node("Flow").get_layer_goals(2)
		return [selected_ids(game), goals, game.boulders[0].position, await played.soldiers()]
	var saved = await describe.call()
	check(saved[0].size() > 20 and wounded(saved[3]).size() > 5)
	game.save_game()
	equal(await game.announced, "Saved")
	for turn in 6:
		game.order(Vector2(40, 0))
	await played.play(30)

	game.restart()
	game.boulders[0].position.x += 5.0
	var fresh = await played.soldiers()
	equal([fresh.size(), wounded(fresh), game.selected.size()], [320, [], 0])
	await game.load_game()
	equal(await describe.call(), saved)
	await played.play(30)
	var marching = (await played.living(BLUE)).filter(func(soldier): return soldier.id in saved[0])
	check(marching.filter(func(one): return one.velocity.x < -0.5).size() > marching.size() / 2.0)

	var stored = FileAccess.open(game.save_path, FileAccess.READ).get_var()
	stored[0].goals = []
	FileAccess.open(game.save_path, FileAccess.WRITE).store_var(stored)
	var news := []
	game.announced.connect(news.append)
	await game.load_game()
	DirAccess.remove_absolute(game.save_path)
	await game.load_game()
	equal(news, ["The saved battle is damaged", "There is no saved battle"])


func test_it_steps_by_itself_and_only_the_camera_moves_in_a_pause():
	var played = add(Match.new(64))
	await played.play(1)
	# A slow machine may skip steps.
	allow_refusals()
	played.armies.process_mode = PROCESS_MODE_PAUSABLE
	await until(func(): return played.armies.clock_frame > 10)
	get_tree().paused = true
	var frame = played.armies.clock_frame
	var soldiers = await played.soldiers()
	for view in [[Vector2(-22, 0), 32], [Vector2(-150, -150), 0]]:
		played.camera.focus = view[0]
		await frames(3)
		await played.game.select(EVERYTHING)
		equal(played.game.selected.size(), view[1])
	equal([played.armies.clock_frame, await played.soldiers()], [frame, soldiers])
	get_tree().paused = false
	await until(func(): return played.armies.clock_frame > frame)
