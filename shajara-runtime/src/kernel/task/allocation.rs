//! One allocation for a process: its name, and its frame or later its value. A vtable erases their types.
//!
//! A function that is generic over the frame is compiled again for each routine, and so is every
//! method that it calls on a pointer to the frame. So those functions are few, and cast with `as`.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, offset_of};
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::task::{Context, Poll};

use super::context::TaskContext;
use super::heap;
use super::join::HELD;
use super::on_failure::OnFailure;
use super::routine::{Definition, Kind, Routine, Title};
use super::token::Cx;
use crate::base::label::{Label, Name, Site};
use crate::base::sync::AtomicU64;

#[repr(C)]
struct Allocation<W, T, N> {
    header: Header,
    title: N,
    contents: Contents<W, T>,
}

pub(super) struct Header {
    pub(super) vtable: &'static Vtable,
    pub(super) join_state: AtomicU64,
    /// The key of the process that last waited on the `Join`, from `KeyData::as_ffi`.
    pub(super) joiner: AtomicU64,
    pub(super) site: &'static Site,
    pub(super) context: TaskContext,
}

#[repr(C)]
union Contents<W, T> {
    frame: ManuallyDrop<W>,
    value: ManuallyDrop<T>,
}

/// What `Contents` holds. It is updated before each step that may panic.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Frame,
    Nothing,
    Value,
    /// Nothing: there was a value, and nobody to take it.
    DroppedValue,
}

pub(super) type Raw = NonNull<Header>;

/// Each function needs a live allocation of the type that it was made for, with the contents that
/// its name implies, and no other reference to those.
pub(super) struct Vtable {
    pub(super) resume: unsafe fn(Raw, &mut Context<'_>, &mut Holds, &dyn OnFailure),
    pub(super) drop_frame: unsafe fn(Raw),
    /// `None` if that would do nothing.
    pub(super) drop_value: Option<unsafe fn(Raw)>,
    name: unsafe fn(Raw, &mut Option<Name>),
    pub(super) free: unsafe fn(Raw),
    pub(super) may_defer: unsafe fn(Raw) -> bool,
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
    pub(super) unsafe fn write_label(raw: Raw, label: &mut Label) {
        // SAFETY: the header never changes, but for its cells.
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
pub(super) struct Typed<W, K, N>(PhantomData<(W, K, N)>);

impl<W: Routine, K: Kind<W::Output>, N: Title> Typed<W, K, N> {
    pub(super) const VTABLE: &'static Vtable = &Vtable {
        resume: Self::resume,
        drop_frame: drop_contents::<W>,
        drop_value: if mem::needs_drop::<K::Value>() {
            Some(drop_contents::<K::Value>)
        } else {
            None
        },
        name: name::<N>,
        free: Self::free,
        may_defer: may_defer::<N>,
        contents_offset: offset_of!(Allocation<W, K::Value, N>, contents),
        layout: Layout::new::<Allocation<W, K::Value, N>>(),
    };

    unsafe fn resume(raw: Raw, context: &mut Context<'_>, holds: &mut Holds, on: &dyn OnFailure) {
        // SAFETY: the task owns the frame, which stays in place until it is dropped. This is the
        // runtime resuming it, and an output means that it has ended.
        unsafe {
            let mut frame = Pin::new_unchecked(&mut *(Self::VTABLE.contents(raw) as *mut W));
            let routine = frame.as_mut().__pinned_definition();
            if routine.gives_err_as_value::<K>() {
                on.may_keep_err();
            }
            if let Poll::Ready(output) = frame.__resume(Cx::new(), context) {
                finish::<_, K>(raw, Self::VTABLE, &routine, output, holds, on);
            }
        }
    }

    unsafe fn free(raw: Raw) {
        // SAFETY: see `Vtable`.
        unsafe { free::<N>(raw, Self::VTABLE.layout) }
    }
}

/// Replaces a frame that has ended with its value, or else tells of its failure.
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
    on: &dyn OnFailure,
) {
    let is_err = routine.is_err(&output);
    if is_err {
        on.returned_err(routine.site);
    }
    let value = match K::split(output, routine) {
        Ok(value) => {
            if is_err {
                on.kept_err();
            }
            Some(value)
        }
        Err(failure) => {
            on.failed(failure);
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
pub(super) unsafe fn allocate<N>(
    vtable: &'static Vtable,
    site: &'static Site,
    title: N,
    (frame, size): (*const u8, usize),
) -> Raw {
    let header = Header {
        vtable,
        join_state: AtomicU64::new(HELD),
        joiner: AtomicU64::new(0),
        site,
        context: TaskContext::empty(),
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

unsafe fn may_defer<N: Title>(raw: Raw) -> bool {
    // SAFETY: see `Vtable`.
    unsafe { &*title_of::<N>(raw) }.may_defer()
}

/// # Safety
///
/// The allocation must be alive, and have been made for an `N`.
#[inline(always)]
unsafe fn title_of<N>(raw: Raw) -> *mut N {
    // SAFETY: under `repr(C)`, the place of the title does not depend on the contents.
    unsafe { &raw mut (*raw.cast::<Allocation<(), (), N>>().as_ptr()).title }
}
