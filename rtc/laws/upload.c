#include "rtc/laws/upload.h"

#include "ao/linalg/floats.h"
#include "ao/linalg/vector.h"
#include "ao/modes/projector.h"

/* One change on its way. */
struct job {
    struct law_upload *next;
    const struct law_design *old; /* zeroed at first */
    const struct law_target *target;
    const struct law_spec *spec;
    struct array matrix, modes; /* the caller's */
    unsigned news;
};

/* Each role has two of the engine's sides, next to each other. */
_Static_assert(2 * LAW_SIDES <= ENGINE_MAX_SIDES, "the engine has enough");

static bool uses_side(const struct law_design *design, enum law_side role)
{
    return role >= SIDE_PAST   ? (int)role < SIDE_PAST + design->past_frames
           : role == SIDE_SEEN ? design->sees_commands
                               : design->lanes_are_modes;
}

/* Its values where the engine can read them, or NULL. The caller frees the zeroed `room`. */
static const float *for_engine(const struct job *job, struct array *room, const struct array *array,
                               struct error *error)
{
    if (engine_reads_resident(job->target->engine) || !solver_in_use->holds(array->values))
        return solver_in_use->check(error) ? array->values : NULL;
    return floats_copy_to_host(room, array, error) ? room->values : NULL;
}

static bool load_side(const struct job *job, enum law_side role, const struct array *matrix,
                      struct error *error)
{
    struct array room = {0};
    const float *values = for_engine(job, &room, matrix, error);
    int *side = &job->next->design->sides[role];
    *side = 2 * (int)role + (*side + 1) % 2;
    bool loaded = values && engine_load_side(job->target->engine, *side, (int)matrix->shape[0],
                                             (int)matrix->shape[1], values, error);
    floats_free(&room);
    return loaded;
}

static const struct array *modes_at_hand(const struct job *job)
{
    return floats_at_hand(&job->next->modes_room, &job->modes);
}

static bool upload_modes(struct job *job, struct error *error)
{
    struct law_upload *next = job->next;
    int count = next->design->mode_count;
    if (count != job->old->mode_count)
        job->news |= NEW_MODES;
    if (job->news & (NEW_MODES | NEW_MATRIX))
        next->modal_matrix = (struct array){0};
    if (job->news & NEW_MODES) {
        next->inverse = next->modes_room = (struct array){0};
        if (count && (!projector_of_modes(&next->inverse, &job->modes, error) ||
                      !floats_make_resident(&next->inverse, error)))
            return false;
    }
    if (!next->design->lanes_are_modes || (job->old->lanes_are_modes && !(job->news & NEW_MODES)))
        return true;
    return load_side(job, SIDE_TO_MODES, &next->inverse, error) &&
           load_side(job, SIDE_FROM_MODES, modes_at_hand(job), error);
}

static bool make_modal_matrix(const struct job *job, struct error *error)
{
    struct law_upload *next = job->next;
    return next->modal_matrix.values ||
           floats_product(&next->modal_matrix, &next->inverse, AS_IS, &job->matrix, AS_IS, error);
}

static bool ignore_mounts(const struct array *seen, const struct job *job, struct error *error)
{
    struct matrix heeded;
    if (!matrix_zeros(&heeded, 1, job->target->actuators, error))
        return false;
    vector_fill(heeded.values, heeded.columns, 1);
    for (int i = 0; i < MAX_MIRRORS; i++)
        vector_fill(heeded.values + job->spec->mounts[i].first, job->spec->mounts[i].count, 0);
    floats_scale(seen, NULL, heeded.values);
    matrix_free(&heeded);
    return true;
}

static bool upload_seen(const struct job *job, struct error *error)
{
    const struct law_design *design = job->next->design;
    if (!design->sees_commands || (job->old->sees_commands && !job->news))
        return true;
    const struct array interaction =
        floats_view(job->spec->interaction, job->target->slopes, job->target->actuators);
    const struct array *matrix = design->lanes_are_modes ? &job->next->modal_matrix : &job->matrix;
    struct array seen = {0};
    bool done = (!design->lanes_are_modes || make_modal_matrix(job, error)) &&
                floats_product(&seen, matrix, AS_IS, &interaction, AS_IS, error) &&
                ignore_mounts(&seen, job, error) && load_side(job, SIDE_SEEN, &seen, error);
    floats_free(&seen);
    return done;
}

static bool load_past(const struct job *job, int frame, struct error *error)
{
    size_t actuators = job->target->actuators;
    const struct array matrix = floats_view(
        job->spec->prediction.values + frame * actuators * actuators, actuators, actuators);
    if (!job->next->design->lanes_are_modes)
        return load_side(job, SIDE_PAST + frame, &matrix, error);
    struct array half = {0}, modal = {0};
    bool done = floats_product(&half, &job->next->inverse, AS_IS, &matrix, AS_IS, error) &&
                floats_product(&modal, &half, AS_IS, modes_at_hand(job), AS_IS, error) &&
                load_side(job, SIDE_PAST + frame, &modal, error);
    floats_free(&half);
    floats_free(&modal);
    return done;
}

static bool upload_past(const struct job *job, struct error *error)
{
    int frames = job->next->design->past_frames;
    bool done = true,
         stays = frames == job->old->past_frames && !(job->news & (NEW_PREDICTION | NEW_MODES));
    for (int frame = 0; done && !stays && frame < frames; frame++)
        done = load_past(job, frame, error);
    return done;
}

/* Leaves it without values if there are no factors. */
static bool widen(struct matrix *wide, const float *factors, int count, struct error *error)
{
    const struct array row = floats_view(factors, 1, count);
    return !factors || matrix_from_array(wide, &row, AS_IS, error);
}

static bool fold(struct array *folded, const struct job *job, struct error *error)
{
    const struct law_design *design = job->next->design;
    struct matrix gains = {0}, weights = {0};
    struct array modes = {0}, *scaled = design->weights ? &modes : folded;
    bool done = widen(&gains, design->actuator_gains, design->actuators, error) &&
                widen(&weights, design->weights, design->mode_count, error) &&
                floats_copy(scaled, design->weights ? modes_at_hand(job) : &job->matrix, error);
    if (done && (gains.values || weights.values))
        floats_scale(scaled, gains.values, weights.values);
    if (done && design->weights)
        done = make_modal_matrix(job, error) &&
               floats_product(folded, &modes, AS_IS, &job->next->modal_matrix, AS_IS, error);
    floats_free(&modes);
    matrix_free(&gains);
    matrix_free(&weights);
    return done;
}

static bool upload_matrix(const struct job *job, struct error *error)
{
    struct law_upload *next = job->next;
    const struct law_design *design = next->design;
    if (!(job->news & NEW_MATRIX) && !(design->weights && job->news & NEW_MODES) &&
        design_folds_alike(design, job->old))
        return true;
    const float *values = job->matrix.values;
    bool folds = design->weights || design->actuator_gains ||
                 (job->spec->keeps_matrix && job->target->consumes_matrices);
    struct array folded = {0}, room = {0};
    bool done = !values || !folds ||
                (fold(&folded, job, error) && (values = for_engine(job, &room, &folded, error)));
    if (done) {
        next->matrix_bank ^= 1;
        done = engine_load_matrix(job->target->engine, next->matrix_bank, values, error);
    }
    floats_free(&folded);
    floats_free(&room);
    return done;
}

/* Calibration may leave a law incomplete for a while, but nothing disables one that works. */
static bool check_complete(const struct law_upload *next, const struct law_upload *now,
                           struct error *error)
{
    bool worked = now->design && now->has_matrix && !now->design->lack;
    return !worked || !next->has_matrix || !next->design->lack ||
           error_input(error, "%s", next->design->lack);
}

/* Without it, zeros would take the place of the matrix in use. */
static bool check_matrix_at_hand(const struct job *job, struct error *error)
{
    bool needed = law_uses_matrix(job->spec) || !design_folds_alike(job->next->design, job->old);
    return job->matrix.values || !job->next->has_matrix || !needed ||
           error_runtime(error, "this change needs the control matrix; set control.matrix again");
}

bool upload_law(struct law_upload *next, const struct law_upload *now,
                const struct law_target *target, const struct law_spec *spec, const float *matrix,
                unsigned news, struct error *error)
{
    static const struct law_design none;
    const char *key;
    *next = now->design ? *now : (struct law_upload){.matrix_bank = 1};
    next->has_matrix = news & NEW_MATRIX ? matrix != NULL : now->has_matrix;
    next->design = design_create(spec, target->actuators, next->has_matrix, &key, error);
    if (!next->design)
        return false;
    struct job job = {next,
                      now->design ? now->design : &none,
                      target,
                      spec,
                      floats_view(matrix, target->actuators, target->slopes),
                      floats_view(spec->modes, target->actuators, next->design->mode_count),
                      news};
    for (int role = 0; role < LAW_SIDES; role++)
        next->design->sides[role] = job.old->sides[role];
    bool done = check_complete(next, now, error) && check_matrix_at_hand(&job, error) &&
                upload_modes(&job, error) && upload_seen(&job, error) && upload_past(&job, error) &&
                upload_matrix(&job, error);
    if (!done)
        upload_retire(next, now, target->engine);
    return done;
}

void upload_retire(struct law_upload *upload, const struct law_upload *kept, struct engine *engine)
{
    if (kept->design && upload->matrix_bank != kept->matrix_bank)
        engine_unload_matrix(engine, upload->matrix_bank);
    for (int side = 0; side < 2 * LAW_SIDES; side++)
        if (!kept->design || !uses_side(kept->design, side / 2) ||
            kept->design->sides[side / 2] != side)
            engine_unload_side(engine, side);
    upload_free(upload, kept);
}

static void free_unshared(struct array *array, const struct array *kept)
{
    if (array->values != kept->values)
        floats_free(array);
}

void upload_free(struct law_upload *upload, const struct law_upload *kept)
{
    static const struct law_upload nothing;
    kept = kept ? kept : &nothing;
    design_destroy(upload->design);
    free_unshared(&upload->inverse, &kept->inverse);
    free_unshared(&upload->modes_room, &kept->modes_room);
    free_unshared(&upload->modal_matrix, &kept->modal_matrix);
    *upload = nothing;
}
