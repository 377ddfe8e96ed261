extends TestCase
## A game has none of the editor's side of the add-on.

const EDITOR_CLASSES := [
	"ComputeDebugger",
	"ComputeExporter",
	"ComputeInspector",
	"ComputeNodesPlugin",
	"ComputeShaderImporter",
	"ComputeShaderMenu",
]


func configurations():
	return ["forward", "headless"]


# The engine calls the editor's code only through these classes. The editor's own program registers
# them even for a game, which shows that the names are right.
func test_its_classes_exist_only_in_the_editors_program():
	for type in EDITOR_CLASSES:
		equal(ClassDB.class_exists(type), OS.has_feature("editor"), type)


func test_its_plugin_has_not_started():
	equal(get_tree().root.find_children("*", "ComputeNodesPlugin", true, false).size(), 0)
	for setting in ProjectSettings.get_property_list():
		check(not setting.name.begins_with("compute_nodes/warnings/"), setting.name)
