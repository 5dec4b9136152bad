//! The run's data as its steps leave it, so that verification asks only for what should be there.

use std::sync::{Mutex, MutexGuard};

use faultgauge_workloads::{DataSet, Load, Op, OpKind};

use super::Run;

pub(super) struct Data(Mutex<Vec<DataSet>>);

impl Data {
    pub fn new(planned: Vec<DataSet>) -> Self {
        Self(Mutex::new(planned))
    }

    pub fn all(&self) -> Vec<DataSet> {
        self.lock().clone()
    }

    /// `None` once it has been dropped.
    pub fn named(&self, name: &str) -> Option<DataSet> {
        self.lock().iter().find(|data| data.name == name).cloned()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<DataSet>> {
        self.0.lock().expect("no holder panics")
    }

    fn change_partitions(&self, name: &str, change: impl FnOnce(&mut Vec<String>)) {
        let mut all = self.lock();
        let data = all.iter_mut().find(|data| data.name == name);
        if let Some(partitions) = data.and_then(|data| data.partitions.as_mut()) {
            change(partitions);
        }
    }
}

impl Run {
    /// Does the operation of a step, on the object with this name. A drop counts from the moment
    /// that it may have been applied, and a create once it surely has been.
    pub(super) async fn change_data<E>(
        &self,
        (op, data, name): (&Op, Option<&DataSet>, Option<&str>),
        operation: impl Future<Output = Result<(), E>>,
    ) -> Result<(), E> {
        let Some(name) = name else {
            return operation.await;
        };
        if let OpKind::Drop(_) = op.kind {
            self.dropped(op, data, name);
        }
        operation.await?;
        if op.kind == OpKind::Create {
            self.created(op, data, name);
        }
        Ok(())
    }

    fn dropped(&self, op: &Op, data: Option<&DataSet>, name: &str) {
        if let Some(data) = data.filter(|_| op.needs_partitions) {
            (self.data).change_partitions(&data.name, |all| all.retain(|it| it != name));
            (self.loads_on(data)).for_each(|load| load.data_dropped(Some(name)));
        } else if let Some(data) = self.whole_data(op, name) {
            self.data.lock().retain(|it| it.name != data.name);
            self.loads_on(data).for_each(|load| load.data_dropped(None));
        }
    }

    fn created(&self, op: &Op, data: Option<&DataSet>, name: &str) {
        if let Some(data) = data.filter(|_| op.needs_partitions) {
            (self.data).change_partitions(&data.name, |all| all.push(name.to_owned()));
            (self.loads_on(data)).for_each(|load| load.data_created(Some(name)));
        } else if let Some(data) = self.whole_data(op, name) {
            let partitions = data.partitions.as_ref().map(|_| Vec::new());
            self.data.lock().push(DataSet {
                partitions,
                ..data.clone()
            });
            self.loads_on(data).for_each(|load| load.data_created(None));
        }
    }

    fn whole_data(&self, op: &Op, name: &str) -> Option<&DataSet> {
        let driver = &self.clients.admin.system.capabilities;
        let mut planned = self.job.plan.data.iter();
        planned.find(|data| data.name == name && driver.acts_on_whole_data(op))
    }

    fn loads_on<'a>(&'a self, data: &'a DataSet) -> impl Iterator<Item = &'a Load> {
        let loads = self.job.plan.loads.iter().zip(&self.clients.loads);
        let is_on_it = |own: &Option<DataSet>| own.as_ref().is_some_and(|it| it.name == data.name);
        loads.filter_map(move |(plan, load)| is_on_it(&plan.workload.data).then_some(load))
    }
}
