//! Godot's Metal driver leaves objects to the thread's autorelease pool, and our threads have none.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::LazyLock;

struct Functions {
    push: unsafe extern "C" fn() -> *mut c_void,
    pop: unsafe extern "C" fn(*mut c_void),
}

/// Looked up in the process, so that the library links with no Apple SDK.
static FUNCTIONS: LazyLock<Option<Functions>> = LazyLock::new(|| {
    #[cfg(target_vendor = "apple")]
    // SAFETY: these are the functions' types, and the engine keeps the Objective-C runtime loaded.
    return unsafe {
        let process = libloading::os::unix::Library::this();
        Some(Functions {
            push: *process.get(b"objc_autoreleasePoolPush\0").ok()?,
            pop: *process.get(b"objc_autoreleasePoolPop\0").ok()?,
        })
    };
    #[cfg(not(target_vendor = "apple"))]
    None
});

thread_local! {
    static POOL: Cell<Option<*mut c_void>> = const { Cell::new(None) };
}

/// Runs `work` with a pool, on a thread of ours. On other systems it only runs it.
pub fn with_pool<R>(work: impl FnOnce() -> R) -> R {
    open();
    let result = work();
    close();
    result
}

/// Frees what the thread's pool holds so far.
pub fn drain() {
    if close() {
        open();
    }
}

fn open() {
    // SAFETY: any thread may open a pool.
    POOL.set(FUNCTIONS.as_ref().map(|it| unsafe { (it.push)() }));
}

/// Says whether there was one.
fn close() -> bool {
    let open = FUNCTIONS.as_ref().zip(POOL.take());
    // SAFETY: this thread has opened it.
    open.map(|(it, pool)| unsafe { (it.pop)(pool) }).is_some()
}
