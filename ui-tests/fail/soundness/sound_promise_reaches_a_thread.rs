//! A promise or a resource crosses threads only if its value may (rule 25).

type Local = std::rc::Rc<()>;

/// `Send`, with an error that does not list the fields of the type.
trait CrossesThreads {}

#[diagnostic::do_not_recommend]
impl<T: Send> CrossesThreads for T {}

fn send_to_a_thread(_: impl CrossesThreads) {}

fn promise(promise: shajara::Promise<Local>, sendable: shajara::Promise<u32>) {
    send_to_a_thread(sendable);
    send_to_a_thread(promise);
}

fn resource(resource: shajara::Resource<Local>, sendable: shajara::Resource<u32>) {
    send_to_a_thread(sendable);
    send_to_a_thread(resource);
}

fn main() {}
