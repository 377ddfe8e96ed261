extends Control
## Slime mould. The script only picks a size that suits the device.


func _ready() -> void:
	var is_emulated := RenderingServer.get_video_adapter_type() == RenderingDevice.DEVICE_TYPE_CPU
	if is_emulated or not ComputeServer.has_device():
		($Mould/Spores as ComputeBuffer).count = 110_000
		($Mould/Trail as ComputeTexture).size = Vector3i(640, 360, 1)
