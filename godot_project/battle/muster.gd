extends RefCounted
## Draws up the two armies in regiments, facing each other.

enum Kind { SWORDSMAN = 1, ARCHER, BANNER }

const FILES := 16
const RANKS := 10
const RANKS_OF_ARCHERS := 3
const SPACING := 1.35
## A regiment's depth and width, with the lanes around it.
const PLOT := Vector2(16.5, 23.8)
const MOST_ABREAST := 16
const NO_MANS_LAND := 44.0
const FULL_HEALTH := 100


## An array for each field of a soldier. Blue is army 0, and has the odd ids.
static func draw_up(population: int) -> Dictionary:
	var regiments := ceili(population / 2.0 / (FILES * RANKS))
	var abreast := mini(roundi(sqrt(regiments * 1.7)), MOST_ABREAST)
	var soldiers := {position = [], facing = [], army = [], kind = [], health = []}
	for index: int in population:
		var army := index % 2
		var number := index >> 1
		var file := number % FILES
		var rank := floori(float(number) / FILES) % RANKS
		var regiment := floori(float(number) / (FILES * RANKS))
		var plot := Vector2(
			floori(float(regiment) / abreast), regiment % abreast - (abreast - 1) / 2.0
		)
		var place := plot * PLOT + Vector2(rank, file - (FILES - 1) / 2.0) * SPACING
		place += Vector2(NO_MANS_LAND / 2.0, 0) + Vector2.from_angle(index * index) * 0.08
		var kind := Kind.ARCHER if rank >= RANKS - RANKS_OF_ARCHERS else Kind.SWORDSMAN
		soldiers.position.append(place if army == 1 else -place)
		soldiers.facing.append(Vector2.LEFT if army == 1 else Vector2.RIGHT)
		soldiers.army.append(army)
		soldiers.kind.append(Kind.BANNER if rank == 3 and file % 9 == 3 else kind)
		soldiers.health.append(FULL_HEALTH)
	return soldiers.merged(
		{id = range(1, population + 1), side = soldiers.army, group = soldiers.army}
	)
