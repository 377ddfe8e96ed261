@tool
extends EditorCase
## The self-test's item in Project > Tools.

const TITLE := "Test Compute Nodes on This Machine"


func timeout_seconds() -> float:
	return 180.0


func test_the_menu_shows_a_report():
	for menu: PopupMenu in get_tree().root.find_children("*", "PopupMenu", true, false):
		for index in menu.item_count:
			if menu.get_item_text(index) == TITLE:
				menu.index_pressed.emit(index)
	var dialogs := get_tree().root.find_children("*", "AcceptDialog", true, false)
	var dialog: AcceptDialog = dialogs.filter(func(each): return each.title == TITLE).pop_back()
	var text: TextEdit = dialog.find_children("*", "TextEdit", false, false)[0]
	await until(func(): return "trials passed" in text.text, 100_000)
	check("FAILED" not in text.text, text.text)
	dialog.get_ok_button().pressed.emit()
	await frames(2)
	check(not is_instance_valid(dialog))
