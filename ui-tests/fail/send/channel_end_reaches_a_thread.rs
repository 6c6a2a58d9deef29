//! A channel's end is `Send` only if its values are (rule 25).

type Local = std::rc::Rc<()>;

/// `Send`, with an error that does not list the fields of the type.
trait CrossesThreads {}

#[diagnostic::do_not_recommend]
impl<T: Send> CrossesThreads for T {}

fn send_to_a_thread(_: impl CrossesThreads) {}

fn sender(sender: shajara::Sender<Local>, sendable: shajara::Sender<u32>) {
    send_to_a_thread(sendable);
    send_to_a_thread(sender);
}

fn receiver(receiver: shajara::Receiver<Local>, sendable: shajara::Receiver<u32>) {
    send_to_a_thread(sendable);
    send_to_a_thread(receiver);
}

fn main() {}
