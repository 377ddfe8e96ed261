extends Node3D
## Only turns the camera and shows the census; the pipeline does the rest.

const TURN_SPEED := 0.06

var _population := 0

@onready var _animals: ComputeBuffer = $Tank/Animals
@onready var _pivot: Node3D = $Pivot
@onready var _census: Label = $Census


func _process(delta: float) -> void:
	_pivot.rotate_y(TURN_SPEED * delta)


func _on_population_data_ready(data: Dictionary) -> void:
	var counted: int = data.population
	_population = mini(counted, _animals.count)


func _on_predator_count_data_ready(data: PackedInt64Array) -> void:
	_census.text = "%d prey, %d predators" % [_population - data[0], data[0]]
