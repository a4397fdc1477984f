//! The guard's binding to Node. Internal to Tab.
