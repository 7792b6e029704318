!> Adds the procedures for `real64` arrays to the network.
module tritonia_real64
  use, intrinsic :: iso_fortran_env, only: wp => real64, real64
  use tritonia_arrays, only: array_view, no_array, view
  use tritonia_c, only: report, to_c, tritonia_apply_gradient, tritonia_get_parameter, &
    tritonia_get_parameters, tritonia_set_parameters
  use tritonia_model, only: to_change
  use tritonia_optimisers, only: optimiser_type
  use tritonia_real32, only: model_with_real32 => typed
  implicit none (type, external)
  private
  public :: typed

  type, extends(model_with_real32) :: typed
  contains
    procedure, private :: predict64 => predict, vjp64 => vjp, jvp64 => jvp, jacobian64 => jacobian
    procedure, private :: train64 => train, train_step64 => train_step, test64 => test
    procedure, private :: get_params64 => get_params, set_params64 => set_params, update64 => update
    procedure, private :: get_param64 => get_param, minimise64 => minimise, design64 => inverse_design
    generic :: predict => predict64
    generic :: vjp => vjp64
    generic :: jvp => jvp64
    generic :: jacobian => jacobian64
    generic :: train => train64
    generic :: train_step => train_step64
    generic :: test => test64
    generic :: get_params => get_params64
    generic :: set_params => set_params64
    generic :: update => update64
    generic :: get_param => get_param64
    generic :: minimise => minimise64
    generic :: inverse_design => design64
  end type typed

contains

  include "tritonia_typed.inc"

end module tritonia_real64
