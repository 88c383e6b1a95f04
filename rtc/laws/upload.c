#include "rtc/laws/upload.h"

#include "rtc/laws/matrices.h"

#include <stdlib.h>
#include <string.h>

/* One change on its way. */
struct job {
    struct law_upload *next;
    const struct law_design *old; /* zeroed at first */
    const struct law_target *target;
    const struct law_spec *spec;
    const float *matrix;
    unsigned news;
    float *modal_matrix; /* (modes, slopes), once it is needed */
    struct matrix modal_room;
};

/* Each role has two of the engine's sides, next to each other. */
_Static_assert(2 * LAW_SIDES <= ENGINE_MAX_SIDES, "the engine has enough");

static bool uses_side(const struct law_design *design, enum law_side role)
{
    return role >= SIDE_PAST   ? (int)role < SIDE_PAST + design->past_frames
           : role == SIDE_SEEN ? design->sees_commands
                               : design->lanes_are_modes;
}

static bool load_side(const struct job *job, enum law_side role, int rows, int columns,
                      const float *values, struct error *error)
{
    int *side = &job->next->design->sides[role];
    *side = 2 * (int)role + (*side + 1) % 2;
    return engine_load_side(job->target->engine, *side, rows, columns, values, error);
}

static bool upload_modes(struct job *job, struct error *error)
{
    struct law_upload *next = job->next;
    int actuators = job->target->actuators, count = next->design->mode_count;
    if (count != job->old->mode_count)
        job->news |= NEW_MODES;
    if (count == 0)
        next->inverse = NULL;
    else if (job->news & NEW_MODES &&
             !(next->inverse = matrices_invert_modes(job->spec->modes, actuators, count, error)))
        return false;
    if (!next->design->lanes_are_modes || (job->old->lanes_are_modes && !(job->news & NEW_MODES)))
        return true;
    return load_side(job, SIDE_TO_MODES, count, actuators, next->inverse, error) &&
           load_side(job, SIDE_FROM_MODES, actuators, count, job->spec->modes, error);
}

static bool make_modal_matrix(struct job *job, struct error *error)
{
    if (!job->modal_matrix)
        job->modal_matrix = matrices_multiply_resident(
            &job->modal_room, job->next->inverse, job->matrix, job->next->design->mode_count,
            job->target->actuators, job->target->slopes, error);
    return job->modal_matrix;
}

static void ignore_mounts(float *seen, int lanes, const struct job *job)
{
    for (size_t lane = 0; lane < (size_t)lanes; lane++)
        for (int i = 0; i < MAX_MIRRORS; i++)
            memset(seen + lane * job->target->actuators + job->spec->mounts[i].first, 0,
                   job->spec->mounts[i].count * sizeof *seen);
}

static bool upload_seen(struct job *job, struct error *error)
{
    const struct law_design *design = job->next->design;
    if (!design->sees_commands || (job->old->sees_commands && !job->news))
        return true;
    if (design->lanes_are_modes && !make_modal_matrix(job, error))
        return false;
    int actuators = job->target->actuators;
    float *seen = matrices_multiply(design->lanes_are_modes ? job->modal_matrix : job->matrix,
                                    job->spec->interaction, design->lanes, job->target->slopes,
                                    actuators, error);
    if (seen)
        ignore_mounts(seen, design->lanes, job);
    bool loaded = seen && load_side(job, SIDE_SEEN, design->lanes, actuators, seen, error);
    free(seen);
    return loaded;
}

static bool load_past(const struct job *job, int frame, struct error *error)
{
    const struct law_design *design = job->next->design;
    int actuators = design->actuators, lanes = design->lanes;
    const float *matrix = job->spec->prediction.values + (size_t)frame * actuators * actuators;
    if (!design->lanes_are_modes)
        return load_side(job, SIDE_PAST + frame, lanes, lanes, matrix, error);
    float *half = matrices_multiply(job->next->inverse, matrix, lanes, actuators, actuators, error);
    float *modal =
        half ? matrices_multiply(half, job->spec->modes, lanes, actuators, lanes, error) : NULL;
    bool loaded = modal && load_side(job, SIDE_PAST + frame, lanes, lanes, modal, error);
    free(half);
    free(modal);
    return loaded;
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

/* It spoils the modal matrix, so it comes last. */
static float *fold(struct job *job, struct error *error)
{
    const struct law_design *design = job->next->design;
    int actuators = job->target->actuators, slopes = job->target->slopes;
    float *folded = NULL;
    if (!design->weights) {
        folded = matrices_copy(job->matrix, actuators, slopes, error);
    } else if (make_modal_matrix(job, error) &&
               matrices_scale_rows(job->modal_matrix, design->mode_count, slopes, design->weights,
                                   error)) {
        folded = matrices_multiply(job->spec->modes, job->modal_matrix, actuators,
                                   design->mode_count, slopes, error);
    }
    if (!folded || !design->actuator_gains ||
        matrices_scale_rows(folded, actuators, slopes, design->actuator_gains, error))
        return folded;
    free(folded);
    return NULL;
}

static bool upload_matrix(struct job *job, struct error *error)
{
    struct law_upload *next = job->next;
    const struct law_design *design = next->design;
    if (!(job->news & NEW_MATRIX) && !(design->weights && job->news & NEW_MODES) &&
        design_folds_alike(design, job->old))
        return true;
    bool folds = design->weights || design->actuator_gains ||
                 (job->spec->keeps_matrix && job->target->consumes_matrices);
    float *folded = NULL;
    if (job->matrix && folds && !(folded = fold(job, error)))
        return false;
    next->matrix_bank ^= 1;
    bool loaded = engine_load_matrix(job->target->engine, next->matrix_bank,
                                     folded ? folded : job->matrix, error);
    free(folded);
    return loaded;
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
    return job->matrix || !job->next->has_matrix || !needed ||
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
    struct job job = {next, now->design ? now->design : &none, target, spec, matrix, .news = news};
    for (int role = 0; role < LAW_SIDES; role++)
        next->design->sides[role] = job.old->sides[role];
    bool done = check_complete(next, now, error) && check_matrix_at_hand(&job, error) &&
                upload_modes(&job, error) && upload_seen(&job, error) && upload_past(&job, error) &&
                upload_matrix(&job, error);
    matrix_free(&job.modal_room);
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

void upload_free(struct law_upload *upload, const struct law_upload *kept)
{
    design_destroy(upload->design);
    if (!kept || upload->inverse != kept->inverse)
        free(upload->inverse);
    *upload = (struct law_upload){0};
}
