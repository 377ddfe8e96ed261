extends Control
## Ten numbers, doubled by a compute shader.

@onready var _numbers: ComputeBuffer = $Numbers
@onready var _double: ComputeKernel = $Double
@onready var _label: Label = $Label


func _ready() -> void:
	var before := PackedFloat32Array(range(1, 11))
	_numbers.write(before)
	_double.dispatch()
	var after: PackedFloat32Array = await _numbers.read().wait_async()
	_label.text = "%s\ndoubled is\n%s" % [before, after]
	print(_label.text)
