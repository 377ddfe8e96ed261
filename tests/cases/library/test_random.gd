extends LibraryCase

const COUNT := 20_000


func draws(backend, seed_value):
	var inputs = {draws = COUNT, seed = seed_value}
	return ComputeServer.run(shader("library/use_random"), inputs, null, backend).wait().draws


func mean(values, of):
	return values.map(of).reduce(func(a, b): return a + b) / float(values.size())


func test_a_seed_repeats_and_another_differs(backend):
	var first = draws(backend, 1)
	var other = draws(backend, 2)
	check(first == draws(backend, 1))
	near(mean(range(COUNT), func(i): return first[i].first * other[i].first), 0.25, 0.01)


func test_the_distributions(backend):
	var all = draws(backend, 1)
	check(all.all(func(draw): return draw.first >= 0.0 and draw.first < 1.0))
	check(all.all(func(draw): return absf(draw.direction.length() - 1.0) < 1e-3))
	near(mean(all, func(draw): return draw.first), 0.5, 0.01)
	near(mean(all, func(draw): return draw.first * draw.second), 0.25, 0.01)
	near(mean(range(1, COUNT), func(i): return all[i].first * all[i - 1].first), 0.25, 0.01)
	near(mean(all, func(draw): return draw.direction), Vector3.ZERO, 0.02)
	near(mean(all, func(draw): return draw.direction * draw.direction), Vector3.ONE / 3, 0.01)
	near(mean(all, func(draw): return draw.normal), 0.0, 0.03)
	near(mean(all, func(draw): return draw.normal * draw.normal), 1.0, 0.04)
	for face in 6:
		near(mean(all, func(draw): return float(draw.die == face)), 1.0 / 6, 0.01)
