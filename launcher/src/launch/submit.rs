//! Turning a plan into a command and submitting it, with or without blocking.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use falx_scheduler::threads::{Lane, Pool};

use super::args::Slice;
use super::plan::{Checked, Code};
use super::races::ShadowMemory;
use super::scratch::{Scratch, Sizes};
use super::{Call, Compiled, Plan, log};
use crate::blocking::Blocking;
use crate::buffer::download;
use crate::buffer::host::HostBytes;
use crate::queue::{Action, Command};
use crate::{Buffer, Error, ErrorKind, Event, Queue, Result, settings};

/// Where futures wait for the default queue to be made, which starts a driver.
pub(super) static STARTUP: LazyLock<Lane> = LazyLock::new(|| Lane::new(Pool::Chores, 1));

/// What some launches need made for them, all of which can block. Most need none of it.
struct Provisions {
    /// The buffers that stand in for its host arguments, in order.
    copies: Vec<Buffer<u8>>,
    scratch: Scratch,
}

impl Provisions {
    fn new<'h>(
        queue: &Queue,
        kernel: &Compiled,
        host: impl Iterator<Item = &'h [u8]>,
        (timed, sizes): (bool, Sizes),
    ) -> Result<Box<Self>> {
        if timed {
            queue.device().start_clock()?;
        }
        let upload = |host: &[u8]| match host {
            [] => queue.allocate(0),
            _ => queue.upload_as("a host argument", host),
        };
        let copies = host.map(upload).collect::<Result<_>>()?;
        Ok(Box::new(Self { copies, scratch: Scratch::allocate(queue, kernel, sizes)? }))
    }
}

impl Plan<'_> {
    pub(super) fn submit(&self) -> Result<Event> {
        if self.writes_host_data() {
            let name = self.name();
            let message = format!("kernel `{name}` writes host data, so end its launch with `.run()` or `.await`");
            return Err(Error::new(ErrorKind::InvalidLaunch, message));
        }
        self.start(&mut None)
    }

    /// As [`submit`](Self::submit), without blocking, for a launch that writes no host data.
    pub(super) async fn submit_async(&self) -> Result<Event> {
        self.start_async(&mut None).await
    }

    #[inline]
    pub(super) fn writes_host_data(&self) -> bool {
        self.args.slices.iter().any(|slice| matches!(slice, Slice::HostMut(_)))
    }

    pub(super) fn run(&mut self) -> Result<()> {
        Blocking::begin("a wait")?;
        let mut provisions = None;
        self.start(&mut provisions)?.wait()?;
        self.write_backs(&provisions).try_for_each(|(copy, host)| download::read(copy.span(), host))
    }

    pub(super) async fn run_async(mut self) -> Result<()> {
        Blocking::begin("a wait")?;
        let mut provisions = None;
        self.start_async(&mut provisions).await?.await?;
        // All are fetched before any is written, so that a cancelled future writes back all or nothing.
        let mut results = Vec::new();
        for (copy, host) in self.write_backs(&provisions).collect::<Vec<_>>() {
            results.push((copy.download().await?, host));
        }
        results.into_iter().for_each(|(result, mut host)| host.copy_from(&result));
        Ok(())
    }

    fn start(&self, provisions: &mut Option<Box<Provisions>>) -> Result<Event> {
        let queue = self.queue()?;
        let checked = self.check_to_run(queue)?;
        let kernel = self.kernel(queue, &checked)?;
        self.start_with(queue, &checked, kernel, provisions)
    }

    /// Checks and compiles a launch that has no host data, and gives what submits it.
    pub(super) fn prepare(&self) -> Result<impl FnOnce() -> Result<Event>> {
        let queue = self.queue()?;
        let checked = self.check_to_run(queue)?;
        let kernel = self.kernel(queue, &checked)?;
        Ok(move || self.start_with(queue, &checked, kernel, &mut None))
    }

    #[inline]
    fn start_with(
        &self,
        queue: &Queue,
        checked: &Checked,
        mut kernel: Arc<Compiled>,
        provisions: &mut Option<Box<Provisions>>,
    ) -> Result<Event> {
        if self.needs_provisions(&kernel) {
            let made =
                provisions.insert(Provisions::new(queue, &kernel, self.host_data(), (self.timed, self.scratch))?);
            if let Some(shadow) = &kernel.shadow {
                let layout = self.shadow_layout(checked, shadow);
                made.scratch.shadow = layout.and_then(|layout| ShadowMemory::allocate(queue, self.name(), layout));
                if made.scratch.shadow.is_none() {
                    kernel = self.kernel(queue, &checked.unwatched())?;
                }
            }
        }
        queue.wait_for_room()?;
        self.enqueue(queue, checked, kernel, provisions.as_deref())
    }

    /// As [`start`](Self::start), with whatever could block done on a worker.
    async fn start_async(&self, provisions: &mut Option<Box<Provisions>>) -> Result<Event> {
        let queue = match self.own_queue() {
            Some(queue) => queue,
            None => STARTUP.run(Queue::global).await?,
        };
        let checked = self.check_to_run(queue)?;
        let mut kernel = self.kernel_async(queue, &checked).await?;
        if self.needs_provisions(&kernel) {
            let owned = queue.clone();
            let kernel = kernel.clone();
            let wants = (self.timed, self.scratch);
            let host: Vec<_> = self.host_data().map(<[u8]>::to_vec).collect();
            let provide = move || Provisions::new(&owned, &kernel, host.iter().map(Vec::as_slice), wants);
            *provisions = Some(queue.run_chore(provide).await?);
        }
        if let (Some(made), Some(shadow)) = (provisions.as_mut(), &kernel.shadow) {
            let owned = queue.clone();
            let name = self.name().to_owned();
            let layout = self.shadow_layout(&checked, shadow);
            made.scratch.shadow = queue.run_chore(move || ShadowMemory::allocate(&owned, &name, layout?)).await;
            if made.scratch.shadow.is_none() {
                kernel = self.kernel_async(queue, &checked.unwatched()).await?;
            }
        }
        self.enqueue(queue, &checked, kernel, provisions.as_deref())
    }

    #[inline]
    fn needs_provisions(&self, kernel: &Compiled) -> bool {
        self.timed || self.host_data().next().is_some() || kernel.scratch().next().is_some()
    }

    #[inline]
    fn host_data(&self) -> impl Iterator<Item = &[u8]> {
        self.args.slices.iter().filter_map(|slice| match slice {
            Slice::Device { .. } => None,
            Slice::Host(bytes) => Some(&**bytes),
            Slice::HostMut(bytes) => Some(&**bytes),
        })
    }

    fn write_backs<'s>(
        &'s mut self,
        provisions: &'s Option<Box<Provisions>>,
    ) -> impl Iterator<Item = (&'s Buffer<u8>, HostBytes<'s>)> {
        let host = self.args.slices.iter_mut().filter(|slice| !matches!(slice, Slice::Device { .. }));
        provisions.iter().flat_map(|provisions| &provisions.copies).zip(host).filter_map(|(copy, slice)| match slice {
            Slice::HostMut(host) => Some((copy, host.reborrow())),
            _ => None,
        })
    }

    /// The command is built where it lies and lent to the queue: moving it would cost as much as all the checks.
    fn enqueue(
        &self,
        queue: &Queue,
        checked: &Checked,
        kernel: Arc<Compiled>,
        provisions: Option<&Provisions>,
    ) -> Result<Event> {
        let _span = tracing::debug_span!("launch", kernel = self.name(), device = %queue.device()).entered();
        let (groups, group_size) = self.grid(checked, &kernel)?;
        self.refuse_race(&kernel, self.item_range(&checked.geometry), group_size)?;
        if let Some(options) = &self.options {
            options
                .check(&kernel, queue.device(), groups, group_size)
                .map_err(|error| error.context(format_args!("kernel `{}`", self.name())))?;
        }
        let mut command = Command::default();
        command.terms.is_timed = self.timed;
        command.follow(&self.after);
        let kept = &mut command.body.kept;
        let mut copies = provisions.map_or(&[][..], |made| &made.copies).iter();
        for slice in &self.args.slices {
            kept.uses.push(match slice {
                Slice::Device { span, write } => span.used(*write),
                // As written, whether or not it is: the copy is this launch's alone.
                Slice::Host(_) | Slice::HostMut(_) => copies.next().expect("each has a copy").span().used(true),
            });
        }
        if settings::get().log_launches {
            log::launch(self, queue.device(), &checked.geometry, group_size, &kernel, &kept.uses);
        }
        if checked.geometry.is_empty() {
            return queue.enqueue(&mut command);
        }

        let scratch = provisions.map(|made| &made.scratch);
        scratch.map_or(Ok(()), |scratch| scratch.begin(queue, &kernel, &mut kept.uses))?;
        kept.kernel = Some(kernel);
        let scalars = self.args.scalars.bytes();
        let shadow = scratch.and_then(|scratch| scratch.shadow.as_ref());
        command.body.action = Action::Launch(Call {
            scalars: shadow.map_or(Cow::Borrowed(scalars), |shadow| shadow.scalars(scalars).into()),
            range: checked.geometry.range,
            groups,
            group_size,
            max_groups: queue.device().info().limits.group_count,
            scratch: self.scratch,
            options: self.options.clone(),
            has_native_code: self.compiler.is_some() || matches!(self.code, Code::Native(_)),
        });
        let launch = queue.enqueue(&mut command)?;
        match scratch.filter(|_| !self.is_trial) {
            Some(scratch) => scratch.end(queue, launch),
            None => Ok(launch),
        }
    }
}
