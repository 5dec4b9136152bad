//! Shares the machine between the tests, so that none starves another.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use tokio::runtime::Builder;
use tokio::sync::{Semaphore, SemaphorePermit};

/// How many sixths of the machine a test needs.
#[derive(Clone, Copy)]
pub enum Need {
    Fixture = 2,
    /// Two clusters of JVMs on two cores starve each other, and then miss their deadlines.
    Cluster = 4,
    Everything = 6,
}

pub type Share = Arc<SemaphorePermit<'static>>;

/// Waits for its turn. A test that asks again keeps the share that it has, and cannot wait for itself.
pub fn share(need: Need) -> Share {
    static MACHINE: Semaphore = Semaphore::const_new(Need::Everything as usize);
    thread_local!(static HELD: RefCell<Weak<SemaphorePermit<'static>>> = RefCell::default());
    HELD.with_borrow(Weak::upgrade).unwrap_or_else(|| {
        let runtime = Builder::new_current_thread().build().unwrap();
        let share = Arc::new(runtime.block_on(MACHINE.acquire_many(need as u32)).unwrap());
        HELD.set(Arc::downgrade(&share));
        share
    })
}
