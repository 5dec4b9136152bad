//! What faults attach to a host. It outlives the server's process, and overlapping faults share it.

use std::any::Any;
use std::io;
use std::sync::{Arc, Mutex};

use tokio::process::{Child, Command};
use tokio::runtime::Handle;

use super::Node;

pub(crate) trait Fitting: Any + Send + Sync {
    /// Called on a thread that then starts the process, and does nothing else.
    fn before_start(self: Arc<Self>, _node: &Node, _command: &mut Command) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Fittings(Mutex<Vec<Arc<dyn Fitting>>>);

impl Fittings {
    /// The one fitting of this type, which is attached now if it was not before.
    pub fn get<T: Fitting + Default>(&self) -> Arc<T> {
        let mut fittings = self.0.lock().expect("no holder panics");
        let own = fittings.iter().find_map(|fitting| {
            let any: Arc<dyn Any + Send + Sync> = fitting.clone();
            any.downcast().ok()
        });
        own.unwrap_or_else(|| {
            let new = Arc::<T>::default();
            fittings.push(new.clone());
            new
        })
    }
}

impl Node {
    pub(crate) fn fitting<T: Fitting + Default>(&self) -> Arc<T> {
        self.host.fittings.get()
    }

    /// A process inherits from the thread that starts it, so a fitting may change that thread for good.
    pub(super) fn spawn_fitted(&self, mut command: Command) -> io::Result<Child> {
        let fittings = self
            .host
            .fittings
            .0
            .lock()
            .expect("no holder panics")
            .clone();
        let runtime = Handle::current();
        let spawn = || {
            let _runtime = runtime.enter();
            for fitting in fittings {
                fitting.before_start(self, &mut command)?;
            }
            command.spawn()
        };
        std::thread::scope(|scope| scope.spawn(spawn).join()).expect("spawning does not panic")
    }
}
