//! Corrects the F1 help that the bindings have made from our comments.

/// `type` cannot name a Rust field, and the bindings file a property's help under its field's name.
pub fn correct() {
    let is_texture = |page: &String| page.contains(r#"<class name="ComputeTexture""#);
    let Some(page) = godot::docs::__gather_xml_docs().find(is_texture) else {
        return;
    };
    let page = page.replace(r#"<member name="kind""#, r#"<member name="type""#);
    // SAFETY: the engine gets valid UTF-8 with its length, on the main thread, and copies it.
    unsafe {
        godot::sys::interface_fn!(editor_help_load_xml_from_utf8_chars_and_len)(
            page.as_ptr().cast(),
            page.len() as i64,
        );
    }
}
