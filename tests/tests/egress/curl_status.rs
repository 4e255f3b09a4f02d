//! The exit statuses of curl that the tests expect.

pub const COULD_NOT_CONNECT: i32 = 7;
/// With `-f`, the response's status was 400 or above.
pub const HTTP_ERROR: i32 = 22;
/// Receiving failed, which includes a proxy's refusal of CONNECT.
pub const RECEIVE_ERROR: i32 = 56;
