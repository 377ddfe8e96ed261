extends Control
## Slime mould. The script only picks a size that suits the device.


func _ready() -> void:
	if Demo.is_software_device():
		($Mould/Spores as ComputeBuffer).count = 60_000
		($Mould/Trail as ComputeTexture).size = Vector3i(640, 360, 1)
