//! What faults attach to a host. It outlives the server's process, and overlapping faults share it.

use std::any::Any;
use std::io;
use std::sync::{Arc, Mutex};

use tokio::process::{Child, Command};
use tokio::runtime::Handle;

use super::Node;

pub(crate) trait Extension: Any + Send + Sync {
    /// Called on a thread that then starts the process, and does nothing else.
    fn before_start(self: Arc<Self>, _node: &Node, _command: &mut Command) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Extensions(Mutex<Vec<Arc<dyn Extension>>>);

impl Extensions {
    /// The one extension of this type, which is attached now if it was not before.
    pub fn get<T: Extension + Default>(&self) -> Arc<T> {
        let mut extensions = self.0.lock().expect("no holder panics");
        let own = extensions.iter().find_map(|extension| {
            let any: Arc<dyn Any + Send + Sync> = extension.clone();
            any.downcast().ok()
        });
        own.unwrap_or_else(|| {
            let new = Arc::<T>::default();
            extensions.push(new.clone());
            new
        })
    }
}

impl Node {
    pub(crate) fn extension<T: Extension + Default>(&self) -> Arc<T> {
        self.host.extensions.get()
    }

    /// A process inherits from the thread that starts it, so an extension may change that thread for good.
    pub(super) fn spawn_with_extensions(&self, mut command: Command) -> io::Result<Child> {
        let extensions = self
            .host
            .extensions
            .0
            .lock()
            .expect("no holder panics")
            .clone();
        let runtime = Handle::current();
        let spawn = || {
            let _runtime = runtime.enter();
            for extension in extensions {
                extension.before_start(self, &mut command)?;
            }
            command.spawn()
        };
        std::thread::scope(|scope| scope.spawn(spawn).join()).expect("spawning does not panic")
    }
}
