//! One allocation for a process: its name, and its frame or later its value.
//!
//! A function that is generic over the frame is compiled again for each routine, and so is every
//! method that it calls on a pointer to the frame. So those functions are few, and cast with `as`.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, offset_of};
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::task::{Context, Poll, Waker};

use super::current::RUNNING;
use super::heap;
use super::join::{CALLER, DETACHED, HELD, Join, Joiner, NOTHING, VALUE};
use super::key::ProcessKey;
use super::token::Cx;
use crate::base::label::{Label, Name, Site};
use crate::base::sync::{AtomicU64, Ordering::*};
use crate::error::catch;
use crate::kernel::routine::{Definition, Kind, Routine, Title};
use crate::kernel::running;

#[repr(C)]
struct Allocation<W, T, N> {
    header: Header,
    title: N,
    contents: Contents<W, T>,
}

pub(super) struct Header {
    pub(super) vtable: &'static Vtable,
    pub(super) join_state: AtomicU64,
    site: &'static Site,
}

#[repr(C)]
union Contents<W, T> {
    frame: ManuallyDrop<W>,
    value: ManuallyDrop<T>,
}

/// What `Contents` holds. It is updated before each step that may panic.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Frame,
    Nothing,
    Value,
}

pub(super) type Raw = NonNull<Header>;

/// Each function needs a live allocation of the type that it was made for, with the contents that
/// its name implies, and no other reference to those.
pub(super) struct Vtable {
    resume: unsafe fn(Raw, &mut Context<'_>, &mut Holds),
    drop_frame: unsafe fn(Raw),
    /// `None` if that would do nothing.
    drop_value: Option<unsafe fn(Raw)>,
    name: unsafe fn(Raw, &mut Option<Name>),
    pub(super) free: unsafe fn(Raw),
    has_opening_defers: unsafe fn(Raw) -> bool,
    contents_offset: usize,
    layout: Layout,
}

impl Header {
    /// # Safety
    ///
    /// The allocation must be alive.
    #[inline]
    pub(super) unsafe fn label(raw: Raw) -> Label {
        let mut label = Label::OUTSIDE;
        // SAFETY: the allocation is alive.
        unsafe { Self::write_label(raw, &mut label) };
        label
    }

    /// # Safety
    ///
    /// The allocation must be alive.
    #[inline]
    unsafe fn write_label(raw: Raw, label: &mut Label) {
        // SAFETY: the header never changes, but for its atomic word.
        let header = unsafe { raw.as_ref() };
        label.site = header.site;
        // SAFETY: the allocation is alive.
        unsafe { (header.vtable.name)(raw, &mut label.name) };
    }

    /// # Safety
    ///
    /// The allocation must be alive.
    #[inline(always)]
    pub(super) unsafe fn contents(raw: Raw) -> *mut u8 {
        // SAFETY: the allocation is alive, and this is its vtable.
        unsafe { raw.as_ref().vtable.contents(raw) }
    }
}

impl Vtable {
    /// # Safety
    ///
    /// The allocation must be alive, and have this vtable.
    #[inline(always)]
    unsafe fn contents(&self, raw: Raw) -> *mut u8 {
        // SAFETY: the offset lies within the allocation.
        unsafe { raw.byte_add(self.contents_offset) }
            .cast()
            .as_ptr()
    }
}

/// The functions of a `Vtable`.
struct Typed<W, K, N>(PhantomData<(W, K, N)>);

impl<W: Routine, K: Kind<W::Output>, N: Title> Typed<W, K, N> {
    const VTABLE: &'static Vtable = &Vtable {
        resume: Self::resume,
        drop_frame: drop_contents::<W>,
        drop_value: match mem::needs_drop::<K::Value>() {
            true => Some(drop_contents::<K::Value>),
            false => None,
        },
        name: name::<N>,
        free: Self::free,
        has_opening_defers: has_opening_defers::<N>,
        contents_offset: offset_of!(Allocation<W, K::Value, N>, contents),
        layout: Layout::new::<Allocation<W, K::Value, N>>(),
    };

    unsafe fn resume(raw: Raw, context: &mut Context<'_>, holds: &mut Holds) {
        // SAFETY: the task owns the frame, which stays in place until it is dropped. This is the
        // runtime resuming it, and an output means that it has ended.
        unsafe {
            let frame = Self::VTABLE.contents(raw) as *mut W;
            let poll = Pin::new_unchecked(&mut *frame).__resume(Cx::new(), context);
            if let Poll::Ready(output) = poll {
                finish::<_, K>(raw, Self::VTABLE, &(*frame).__definition(), output, holds);
            }
        }
    }

    unsafe fn free(raw: Raw) {
        // SAFETY: see `Vtable`.
        unsafe { free::<N>(raw, Self::VTABLE.layout) }
    }
}

/// Replaces a frame that has ended with its value, or else fails the running process.
///
/// # Safety
///
/// The allocation must have this vtable, which was made for `K`, and must hold the frame.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn finish<O, K: Kind<O>>(
    raw: Raw,
    vtable: &Vtable,
    routine: &Definition<O>,
    output: O,
    holds: &mut Holds,
) {
    routine.note_output(&output);
    let value = match K::split(output, routine) {
        Ok(value) => Some(value),
        Err(failure) => {
            running::fail(failure);
            None
        }
    };
    *holds = Holds::Nothing;
    // SAFETY: the frame is not used again.
    unsafe { (vtable.drop_frame)(raw) };
    if let Some(value) = value {
        // SAFETY: the union is empty, and has room for the value at its start.
        unsafe { ptr::write(vtable.contents(raw) as *mut K::Value, value) };
        *holds = Holds::Value;
    }
}

/// Fills a new allocation, and moves the bytes of `frame` into it.
///
/// # Safety
///
/// The vtable must have been made for `N` and the frame's type. The caller must not use the frame again.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn allocate<N>(
    vtable: &'static Vtable,
    site: &'static Site,
    title: N,
    (frame, size): (*const u8, usize),
) -> Raw {
    let header = Header {
        vtable,
        join_state: AtomicU64::new(HELD),
        site,
    };
    // SAFETY: the layout holds a header, so it is not empty. These writes fill each field.
    unsafe {
        let raw = heap::allocate(vtable.layout).cast();
        raw.write(header);
        title_of::<N>(raw).write(title);
        vtable.contents(raw).copy_from_nonoverlapping(frame, size);
        raw
    }
}

/// # Safety
///
/// The allocation must have this layout and an `N`, and nothing else may be left in it.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn free<N>(raw: Raw, layout: Layout) {
    // SAFETY: the caller gives up the allocation.
    unsafe {
        title_of::<N>(raw).drop_in_place();
        heap::free(raw.cast(), layout);
    }
}

unsafe fn drop_contents<X>(raw: Raw) {
    // SAFETY: see `Vtable`.
    unsafe { ptr::drop_in_place(Header::contents(raw) as *mut X) }
}

unsafe fn name<N: Title>(raw: Raw, name: &mut Option<Name>) {
    // SAFETY: see `Vtable`.
    *name = unsafe { &*title_of::<N>(raw) }.name();
}

unsafe fn has_opening_defers<N: Title>(raw: Raw) -> bool {
    // SAFETY: see `Vtable`.
    unsafe { &*title_of::<N>(raw) }.has_opening_defers()
}

/// # Safety
///
/// The allocation must be alive, and have been made for an `N`.
#[inline(always)]
unsafe fn title_of<N>(raw: Raw) -> *mut N {
    // SAFETY: under `repr(C)`, the place of the title does not depend on the contents.
    unsafe { &raw mut (*raw.cast::<Allocation<(), (), N>>().as_ptr()).title }
}

/// The frame of a process. It is packed so that a process's slot needs no padding.
#[repr(C, packed(4))]
pub(crate) struct Task(Raw);

// SAFETY: a tree that holds a frame which is not `Send` stays on its thread (the fourth invariant).
unsafe impl Send for Task {}

/// The running task, whose frame will not be resumed again.
#[must_use]
pub(crate) struct StoppedTask(Raw, Holds);

/// A stopped task whose end is put off, and that is not the running task meanwhile.
pub(crate) struct ShelvedTask(Raw, Holds);

// SAFETY: as for `Task`. Its value is a part of its frame's type.
unsafe impl Send for ShelvedTask {}

impl ShelvedTask {
    /// Makes it the running task again.
    pub(crate) fn unshelve(self) -> StoppedTask {
        RUNNING.set(Some(self.0));
        StoppedTask(self.0, self.1)
    }
}

pub(crate) struct TaskEnd {
    pub(crate) with_value: bool,
    /// The process or waker that waits on the `Join`. At most one of the two is set.
    pub(crate) process: Option<ProcessKey>,
    pub(crate) waker: Option<Box<Waker>>,
}

impl Task {
    /// Takes the frame out of `frame`: an unoptimised build would copy an argument passed by value.
    ///
    /// # Safety
    ///
    /// The task may be polled only while a [`BorrowGuard`](super::BorrowGuard) of `W` is alive, and
    /// may leave its thread only if `W` is `Send` (the third and fourth invariants).
    #[inline]
    pub(super) unsafe fn new<W: Routine, K: Kind<W::Output>, N: Title>(
        frame: &mut Option<W>,
        title: N,
        site: &'static Site,
    ) -> (Self, Join<K::Value>) {
        let Some(source) = &*frame else {
            unreachable!("a frame is started once")
        };
        let source = (source as *const W as *const u8, const { size_of::<W>() });
        // SAFETY: the frame has never been pinned, and its old place is emptied without a drop, so
        // it has moved.
        let raw = unsafe {
            let raw = allocate(Typed::<W, K, N>::VTABLE, site, title, source);
            ptr::write(frame, None);
            raw
        };
        (Self(raw), Join(Some(raw), PhantomData))
    }

    #[inline]
    pub(crate) fn label(&self) -> Label {
        // SAFETY: a task keeps its allocation alive.
        unsafe { Header::label(self.0) }
    }

    /// Like `label`, but writes in place. Copying a label right after its fields were stored stalls
    /// the processor.
    #[inline]
    pub(crate) fn write_label(&self, label: &mut Label) {
        // SAFETY: a task keeps its allocation alive.
        unsafe { Header::write_label(self.0, label) }
    }

    /// The process of the task's own tree that awaits its handle.
    pub(crate) fn joiner(&self) -> Option<ProcessKey> {
        let raw = self.0;
        // SAFETY: a task keeps its allocation alive.
        Joiner::process_in(unsafe { raw.as_ref() }.join_state.load(Relaxed))
    }

    /// Whether the frame must be polled even if it is cancelled before its first (rule 9). A plain
    /// future never does.
    #[inline]
    pub(crate) fn has_opening_defers(&self) -> bool {
        let raw = self.0;
        // SAFETY: a task keeps its allocation alive.
        unsafe { (raw.as_ref().vtable.has_opening_defers)(raw) }
    }

    /// Runs the frame to its next suspension or its end. Failures go to the running process.
    #[inline(always)]
    pub(crate) fn resume(self, context: &mut Context<'_>) -> Result<Self, StoppedTask> {
        let raw = self.into_running();
        let mut holds = Holds::Frame;
        // SAFETY: the task owned the frame.
        let resumed = catch(|| unsafe { (raw.as_ref().vtable.resume)(raw, context, &mut holds) });
        match resumed {
            Ok(()) if holds == Holds::Frame => {
                RUNNING.set(None);
                return Ok(Self(raw));
            }
            Ok(()) => {}
            Err(panic) => running::fail_with_panic(panic),
        }
        Err(StoppedTask(raw, holds))
    }

    /// Readies the frame to be dropped where it is suspended.
    #[inline]
    pub(crate) fn stop(self) -> StoppedTask {
        StoppedTask(self.into_running(), Holds::Frame)
    }

    #[inline(always)]
    fn into_running(self) -> Raw {
        let raw = ManuallyDrop::new(self).0;
        RUNNING.set(Some(raw));
        raw
    }
}

impl StoppedTask {
    pub(crate) fn has_value(&self) -> bool {
        self.1 == Holds::Value
    }

    /// Drops the frame, if it is still there. A panic fails the running process.
    #[inline(always)]
    pub(crate) fn drop_frame(&mut self) {
        if self.1 == Holds::Frame {
            let raw = self.0;
            self.1 = Holds::Nothing;
            // SAFETY: the task owned the frame, and has noted that it is gone.
            if let Err(panic) = catch(|| unsafe { (raw.as_ref().vtable.drop_frame)(raw) }) {
                running::fail_with_panic(panic);
            }
        }
    }

    pub(crate) fn shelve(self) -> ShelvedTask {
        RUNNING.set(None);
        ShelvedTask(self.0, self.1)
    }

    /// Drops what is left and nobody will take, and gives up the task's share. Failures go to the
    /// running process.
    #[inline(always)]
    pub(crate) fn end(mut self) -> TaskEnd {
        self.drop_frame();
        let Self(raw, holds) = self;
        // SAFETY: the allocation lives until the task's share is given up, below.
        let (vtable, join_state) = unsafe { (raw.as_ref().vtable, &raw.as_ref().join_state) };
        let with_value = holds == Holds::Value;
        let mut state = join_state.load(Acquire);
        let left = if with_value { VALUE } else { NOTHING };
        match state {
            DETACHED => {}
            CALLER => join_state.store(left, Release),
            _ => state = join_state.swap(left, AcqRel),
        }
        if state == DETACHED {
            if with_value
                && let Some(drop_value) = vtable.drop_value
                // SAFETY: the allocation holds the value, which nobody will take.
                && let Err(panic) = catch(|| unsafe { drop_value(raw) })
            {
                running::fail_with_panic(panic);
            }
            // SAFETY: the `Join` has gone, and the contents are dropped.
            unsafe { (vtable.free)(raw) };
        }
        RUNNING.set(None);
        // SAFETY: a word that names a joiner was swapped out above.
        let (process, waker) = match unsafe { Joiner::from_word(state) } {
            None => (None, None),
            Some(Joiner::Process(process)) => (Some(process), None),
            Some(Joiner::Waker(waker)) => (None, Some(waker)),
        };
        TaskEnd {
            with_value,
            process,
            waker,
        }
    }
}

/// Only work that never started is dropped this way: the tree ends its own tasks through
/// `StoppedTask`.
impl Drop for Task {
    fn drop(&mut self) {
        struct Share(Raw);

        impl Drop for Share {
            fn drop(&mut self) {
                // SAFETY: this is the task's share, and the frame is dropped. Nobody waits on a
                // task that never started.
                unsafe {
                    if self.0.as_ref().join_state.swap(NOTHING, AcqRel) == DETACHED {
                        (self.0.as_ref().vtable.free)(self.0);
                    }
                }
            }
        }

        let share = Share(self.0);
        // SAFETY: the task owns the frame.
        unsafe { (share.0.as_ref().vtable.drop_frame)(share.0) }
    }
}
