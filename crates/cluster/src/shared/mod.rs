//! The life of the records that tenants share: quotas, workspaces, templates, template instances and
//! the integration config.
//!
//! A write takes access away, stores the record and then repairs every tenant that it reaches,
//! whichever state that tenant is in. A delete of a record that is in use retires it.

mod apply;
mod budgets;
mod delete;
mod kinds;
mod plan;
mod refresh;
mod withdraw;

pub use self::apply::{Write, apply};
pub(crate) use self::delete::begin_clearing;
pub use self::delete::{clear_record, delete};
pub use self::kinds::SharedSpec;
pub use self::plan::{plan_apply, plan_delete, planned_record, refuse_disruption};
pub use self::refresh::{import, refresh};
pub use self::withdraw::withdraw;
